// A cluster's audit trail: one table, to which each node adds with its batches.
#pragma once

#include <memory>
#include <string>

#include "store/audit/archive.h"

namespace rmproxy::store::audit {

// On a connection of its own.
std::unique_ptr<Archive> open_table(const std::string& url);

}  // namespace rmproxy::store::audit
