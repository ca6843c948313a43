// What a plain caller's repeat is known by.
//
// Promise: a key finds a first outcome only for the credentials, cookies and all, that it came
//          with. Under any others at that address, the same key and content are still not sent
//          again.
#pragma once

#include "proxy/core/deliveries/deliveries.h"
#include "proxy/core/ingress/incoming.h"

namespace rmproxy::core {

// All are empty if the message has no MessageID or Idempotency-Key.
Keys keys_of(const Incoming& in);

}  // namespace rmproxy::core
