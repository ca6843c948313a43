// Learns the secrets in a request, so that they can be hidden where its answer repeats them.
#pragma once

#include "base/bytes.h"
#include "base/headers.h"
#include "proxy/secrets/secrecy.h"

namespace rmproxy::secrets {

// `secrecy` with those values too. The work is bounded: the start of the body, and a few dozen.
Secrecy with_secrets_of(const http::Headers& headers, const Chunks& body, Secrecy secrecy);

// A reply may outlive its request, so its story has this line, by which views know to hide it.
inline constexpr std::string_view echo_note = "it repeats a secret of its request";
bool repeats_a_secret(const Chunks& reply, const http::Headers& headers, const Chunks& body,
                      Secrecy secrecy);

}  // namespace rmproxy::secrets
