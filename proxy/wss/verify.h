// Decrypts an incoming envelope, and checks it against the policy.
//
// Promise: each part that must be signed is found by its place, and that very element was signed
//          with a key that the configuration trusts.
// Threads: any.
#pragma once

#include "proxy/wss/named_keys.h"
#include "proxy/wss/refusal.h"

namespace rmproxy::wss {

struct Verified {
  Bytes envelope;  // Of its Security header, only a UsernameToken is left. That is unchecked.
  // What a replay would be known by, and for how long; empty if nothing tells.
  std::string signature;
  Instant good_until{};
};

// The exchange gains its context, and as `partner` the certificate that signed or endorsed it.
Result<Verified, Refusal> verify(Exchange& exchange, const soap::Envelope& envelope,
                                 const policy::Coverage& coverage, const FindContext& find_context,
                                 const soap::Limits& limits, Instant now);

}  // namespace rmproxy::wss
