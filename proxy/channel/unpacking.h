// Stage: from HTTP bytes to a scanned message. It undoes gzip, MIME and charsets.
#pragma once

#include "base/http.h"
#include "proxy/core/runtime/incoming_messages.h"

namespace rmproxy::channel {

Result<core::Decoded, soap::Unreadable> unpack(const http::Headers& headers, const Bytes& body,
                                               soap::Role role, const soap::Limits& limits);
// Likewise, for every message's path: a Decoded is so large that moving it shows in a profile.
std::optional<soap::Unreadable> unpack_into(core::Decoded& decoded, const http::Headers& headers,
                                            const Bytes& body, soap::Role role,
                                            const soap::Limits& limits);

struct Unpacked {
  std::optional<http::Failure> failure;
  http::ReceivedResponse response;       // Without its body, if that is decoded.
  std::optional<core::Decoded> decoded;  // Unset if the body is empty or is not SOAP.
};

Unpacked unpack(http::Exchanged exchanged, const soap::Limits& limits);

// For answering a request that cannot be unpacked.
soap::Version soap_version_in(const http::Headers& headers);

}  // namespace rmproxy::channel
