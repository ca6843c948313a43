// Finds the request that a target's message answers, by RelatesTo or by a correlation set.
//
// Promise: a reply that matches nothing is kept, with what was looked for.
#pragma once

#include <string>

#include "proxy/core/deliveries/deliveries.h"
#include "proxy/core/ingress/incoming.h"

namespace rmproxy::core {

void match_reply(Incoming in);

std::string correlation_key(const Endpoint& endpoint, const std::string& values);
// Why a request cannot start a set with these values, given the last one that did; else empty.
std::string conflict_over(const std::string& values, const DeliveryPtr& holder);

}  // namespace rmproxy::core
