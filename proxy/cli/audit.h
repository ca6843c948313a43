// The command that reads the audit trail: a running proxy's, or a folder of its files.
#pragma once

#include "proxy/cli/order.h"

namespace rmproxy::cli {

// Returns its exit code, or throws a Stop.
int show_audit(const Order& order);

}  // namespace rmproxy::cli
