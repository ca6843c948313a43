// Picks up where the store's last owner stopped, whether it meant to or not.
#pragma once

#include "proxy/core/runtime/runtime.h"
#include "store/database.h"

namespace rmproxy::core {

void recover(Context& context, store::Snapshot snapshot);
// Adds the endpoints of `snapshot` to a core that is at work on others.
void take_over(Context& context, Settings settings, store::Snapshot snapshot);

inline std::string paused_fact(const std::string& endpoint) { return "paused " + endpoint; }

}  // namespace rmproxy::core
