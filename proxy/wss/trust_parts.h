// The pieces that all of WS-Trust's messages are read and written with. "t" is its prefix.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "proxy/soap/envelope.h"
#include "proxy/wss/context.h"

namespace rmproxy::wss {

inline constexpr std::size_t entropy_size = 32;

soap::Envelope outline_of(const Bytes& text);  // Empty if it cannot be read.
std::string standalone(soap::Element element);
std::string standalone(soap::Element element, std::string_view declarations);

std::string entropy_element(std::string_view secret, policy::Generation generation);
std::string secret_in(soap::Element holder);  // Empty if there is none of a sensible size.
std::optional<std::size_t> key_size_in(soap::Element message, std::size_t otherwise);

// The first RequestSecurityTokenResponse, which the rest of these take.
soap::Element answer_in(const soap::Envelope& envelope);
// By the issuer's own clock, which need not agree with ours.
Duration lifetime_in(soap::Element answer, Instant now);
// Given outright, or computed with our `entropy`.
Result<std::string> proof_key_in(soap::Element answer, std::string_view entropy, std::size_t size);
Result<Context> context_issued_by(soap::Element answer, const Result<std::string>& key,
                                  Instant now);

}  // namespace rmproxy::wss
