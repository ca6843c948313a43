// Finds the request that a target's message answers, by RelatesTo or by a correlation set.
//
// Promise: a reply that matches nothing is kept, with what was looked for.
#pragma once

#include "proxy/core/ingress/incoming.h"

namespace rmproxy::core {

void match_reply(Incoming in);

}  // namespace rmproxy::core
