// A single proxy's audit blocks go from the redo log straight to files. They reach their table
// only when the log is run again after a crash, and then go on from there.
//
// Failure: thrown as a Failure.
#pragma once

#include <filesystem>

#include "store/sqlite/connection.h"

namespace rmproxy::store {

// Adds the table's blocks to the files that lack them, syncs those and empties the table. Gives
// the number that were lost to damage.
std::size_t file_audit_blocks(sqlite::Connection& tables, const std::filesystem::path& folder);

}  // namespace rmproxy::store
