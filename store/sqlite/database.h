// The store on SQLite, behind a redo log that is synced at every commit.
#pragma once

#include <memory>

#include "base/result.h"
#include "store/database.h"
#include "store/folder.h"

namespace rmproxy::store {

struct SqliteOptions {
  const char* vfs = nullptr;
  // Room for the history at its default size, which a busy proxy then never writes twice.
  std::uint64_t max_redo_size = 128 << 20;
};

// Creates or migrates the database; refuses one from a newer version.
Result<std::unique_ptr<Database>> open_sqlite(std::shared_ptr<const Folder> folder,
                                              const SqliteOptions& options = {});

bool has_sqlite_store(const std::filesystem::path& folder);

// Removes the body files that a crash left without a message, and sets aside those that no crash
// explains. Call before any is written.
void remove_unclaimed_bodies(const Folder& folder, Reader& reader);

}  // namespace rmproxy::store
