// The one way into the core for a message: sorts it, and hands it to the part that it is for.
#pragma once

#include "proxy/core/ingress/incoming.h"

namespace rmproxy::core {

void receive(const Recipients& parts, Arrival&& arrival);

}  // namespace rmproxy::core
