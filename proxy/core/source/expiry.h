// How long a message may wait to be sent, under its endpoint's expire_after.
//
// Promise: no transmission of a message begins after that time, unless its partner has acknowledged
//          it. Lanes and outbound sequences each check what they hold.
#pragma once

#include "proxy/core/deliveries/deliveries.h"

namespace rmproxy::core {

// `never` for a reply, and where nothing expires.
Instant expiry_of(const Delivery& delivery);
// Gives it the whole of its time again.
void renew_expiry(Delivery& delivery, Instant now);

}  // namespace rmproxy::core
