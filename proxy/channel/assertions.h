// Chooses the SamlToken of a request: its caller's, or else the one from the endpoint's file.
#pragma once

#include "proxy/core/runtime/outgoing.h"
#include "proxy/wss/protect.h"

namespace rmproxy::channel {

// `message` is null for a request of the proxy's own.
Result<wss::TokenPtr, wss::Unprotectable> assertion_for(const store::Message* message,
                                                        const wss::TokenSupply& supply,
                                                        Instant now);

}  // namespace rmproxy::channel
