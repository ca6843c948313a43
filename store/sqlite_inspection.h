// Inspection of a store on SQLite, through the connection that also writes it.
#pragma once

#include <memory>

#include "store/sql_inspection.h"
#include "store/sqlite_backup.h"
#include "store/write_behind.h"

namespace rmproxy::store {

class SqliteInspection final : public SqlInspection<sqlite::Dialect> {
 public:
  SqliteInspection(sqlite::Connection& connection, Reader& reader, WriteBehind& writes)
      : SqlInspection(connection, reader), writes_(writes) {}

  Scanned scan(const Scan& scan) override;
  DeliveryId newest() override;
  void begin_backup(const std::filesystem::path& file) override;
  BackupProgress continue_backup() override;
  void end_backup() override { backup_.reset(); }
  std::vector<std::string> find_damage() override;

  bool is_backing_up() const { return backup_ != nullptr; }

 private:
  WriteBehind& writes_;
  std::unique_ptr<sqlite::Backup> backup_;
  std::size_t deferred_allowance_ = 0;  // Falls to nothing before a backup's first page is copied.
};

}  // namespace rmproxy::store
