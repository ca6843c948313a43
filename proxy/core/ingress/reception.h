// The one way into the core for a message: sorts it, and hands it to the part that it is for.
#pragma once

#include "proxy/core/runtime/runtime.h"

namespace rmproxy::core {

void receive(Context& context, Arrival&& arrival);

}  // namespace rmproxy::core
