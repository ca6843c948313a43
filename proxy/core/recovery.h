// Picks up where the store's last owner stopped, whether it meant to or not.
#pragma once

#include "proxy/core/context.h"
#include "store/database.h"

namespace rmproxy::core {

void recover(Context& context, store::Snapshot snapshot);

inline std::string paused_fact(const std::string& endpoint) { return "paused " + endpoint; }

}  // namespace rmproxy::core
