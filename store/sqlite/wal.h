// Looks at SQLite's database and its log as plain files, while no connection has them open.
// SQLite itself takes any log for the database's own, and a damaged frame for the log's end.
#pragma once

#include <filesystem>

#include "store/redo/witness.h"

namespace rmproxy::store::sqlite {

// Whether the database lacks commits that its log builds on.
bool is_older_than_its_wal(const std::filesystem::path& database);
// The newest that SQLite will find there.
Generation readable_generation(const std::filesystem::path& database);
// Makes SQLite read on past damaged frames. For a copy, whose rows are then checked one by one.
void reseal_wal(const std::filesystem::path& database);

}  // namespace rmproxy::store::sqlite
