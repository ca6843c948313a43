// How long a message may wait to be sent, under its endpoint's expire_after.
//
// Promise: no transmission of a message begins after that time, unless its partner has acknowledged
//          it. Lanes and outbound sequences each check what they hold.
#pragma once

#include "proxy/core/deliveries/deliveries.h"

namespace rmproxy::core {

// Whether to look for overdue messages, as a paused endpoint does too.
inline bool watches_expiry(const Runtime& runtime, const Endpoint& endpoint) {
  return endpoint.settings().lets_expire() && endpoint.is_configured() && !endpoint.leaving &&
         !runtime.stopping;
}

// `never` for a reply, and where nothing expires.
Instant expiry_of(const Delivery& delivery);
// Gives it the whole of its time again.
void renew_expiry(Delivery& delivery, Instant now);

}  // namespace rmproxy::core
