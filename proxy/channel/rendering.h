// Stage: from a message of the core's to HTTP, in the version of SOAP that it asks for.
#pragma once

#include "base/http.h"
#include "proxy/core/runtime/outgoing.h"

namespace rmproxy::channel {

http::Response to_response(const core::Outgoing& outgoing);
http::Request to_request(const core::Outgoing& outgoing, std::string_view to, bool as_mtom = false);
// The bytes that those two would have to go through.
std::size_t effort_to_convert(const core::Outgoing& outgoing);
// Work of this many bytes or more is for a worker, and so is all cryptography.
inline constexpr std::size_t heavy_effort = 32 << 10;
inline std::size_t effort_to_secure(std::size_t size) { return heavy_effort + 3 * size; }

// The responses to a request that never reaches the core.
http::Response refusal(const soap::Unreadable& unreadable, std::string_view node = {});
http::Response refusal(int status, std::string reason, soap::Version version);
// To one that may have been stored. It comes with a 503, which RM clients retry.
http::Response outcome_unknown(std::string_view cause, soap::Version version);

}  // namespace rmproxy::channel
