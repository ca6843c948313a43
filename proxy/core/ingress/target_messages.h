// Takes in a message that the target starts itself, as a duplex contract lets it. The message goes
// to callback_target under an endpoint of its own, and any reply returns on our sequence.
#pragma once

#include "proxy/core/deliveries/deliveries.h"
#include "proxy/core/ingress/incoming.h"

namespace rmproxy::core {

// Null unless the message is such a one, and its endpoint has a callback_target.
Endpoint* listener_for(const Incoming& in);

// `sequence` is the one that it came on, which must then accept it. Without one it is queued here.
DeliveryPtr store_for_listener(Incoming& in, Endpoint& listener, InboundSequence* sequence);

}  // namespace rmproxy::core
