// Copies a database a few pages at a time. Writes through the source's own connection reach the
// copy too. Every error is thrown as a Failure.
#pragma once

#include <filesystem>

#include "store/inspection.h"
#include "store/sqlite.h"

struct sqlite3_backup;

namespace rmproxy::store::sqlite {

class Backup {
 public:
  Backup(Connection& source, const std::filesystem::path& file);
  Backup(const Backup&) = delete;
  Backup& operator=(const Backup&) = delete;
  ~Backup();

  BackupProgress step(int pages);

 private:
  Connection copy_;
  sqlite3_backup* backup_ = nullptr;
};

}  // namespace rmproxy::store::sqlite
