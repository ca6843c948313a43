// The store on SQLite: a write-ahead log that is synced at every commit.
#pragma once

#include <memory>

#include "base/result.h"
#include "store/database.h"
#include "store/folder.h"

namespace rmproxy::store {

// Creates or migrates the database; refuses one from a newer version. `vfs` is for tests.
Result<std::unique_ptr<Database>> open_sqlite(std::shared_ptr<const Folder> folder,
                                              const char* vfs = nullptr);

bool has_sqlite_store(const std::filesystem::path& folder);

// Removes the body files that a crash left without a message. Call before any is written.
void remove_unclaimed_bodies(const Folder& folder, Reader& reader);

}  // namespace rmproxy::store
