// Inspection of a store on SQLite, through the connection that also writes it.
#pragma once

#include <memory>

#include "store/sql_inspection.h"
#include "store/sqlite_backup.h"

namespace rmproxy::store {

class SqliteInspection final : public SqlInspection<sqlite::Dialect> {
 public:
  using SqlInspection::SqlInspection;

  void begin_backup(const std::filesystem::path& file) override;
  BackupProgress continue_backup() override;
  void end_backup() override { backup_.reset(); }
  std::vector<std::string> find_damage() override;

  bool is_backing_up() const { return backup_ != nullptr; }

 private:
  std::unique_ptr<sqlite::Backup> backup_;
};

}  // namespace rmproxy::store
