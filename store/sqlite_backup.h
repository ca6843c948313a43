// Copies a database a few pages at a time. Writes through the source's own connection reach the
// copy too. Every error is thrown as a Failure.
#pragma once

#include <filesystem>
#include <memory>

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
  // After the last step. The copy is one whole file once this connection to it is closed.
  std::unique_ptr<Connection> finish();

 private:
  std::unique_ptr<Connection> copy_;
  sqlite3_backup* backup_ = nullptr;
};

}  // namespace rmproxy::store::sqlite
