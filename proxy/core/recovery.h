// Picks up where the store's last owner stopped, whether it meant to or not.
#pragma once

#include "proxy/core/parts.h"

namespace rmproxy::core {

void recover(Parts& parts, store::Snapshot snapshot);

}  // namespace rmproxy::core
