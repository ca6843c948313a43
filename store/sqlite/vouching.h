// Whether a store's files belong together. Nothing here changes them.
//
// Failure: a refusal is thrown as a Failure.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "store/redo/witness.h"

namespace rmproxy::store {

// Before SQLite opens them, since it would delete a log whose database is gone.
void refuse_mismatched_files(const std::filesystem::path& database);
// `mark` is what the tables of that generation hold.
void refuse_mismatched_tables(Generation generation, const std::optional<LogMark>& mark,
                              const Testimony& testimony);

// The newest record that is known to have been synced.
LogPosition witnessed_end(const LogMark& mark, const std::optional<Testimony>& testimony);
// A line for each sign that a replay has missed something that was acknowledged.
std::vector<std::string> doubts_about(const Replayed& replayed, const LogMark& mark,
                                      const std::optional<Testimony>& testimony);

}  // namespace rmproxy::store
