// Lets an endpoint go to another node while the others carry on. Recovery is its counterpart.
#pragma once

#include <string_view>

#include "proxy/core/runtime/runtime.h"

namespace rmproxy::core {

// It starts nothing new from now on. Ask again until it is true: nothing of it is in flight.
bool wind_down(Context& context, std::string_view name);
// All that were winding down go on. Reconfigure afterwards, to wake them.
void call_off_handover(Context& context);

// Drops all that the core holds of an endpoint that has wound down, and writes nothing. No write
// or read may be outstanding. If it is false, something is left, and the core must be thrown away.
[[nodiscard]] bool forget_endpoint(Context& context, std::string_view name);

}  // namespace rmproxy::core
