// Inspection of a store on SQLite, through the connection that also writes it.
#pragma once

#include <memory>

#include "store/sql/inspection.h"
#include "store/sqlite/write_behind.h"

struct sqlite3_backup;

namespace rmproxy::store {

class SqliteInspection final : public SqlInspection<sqlite::Dialect> {
 public:
  SqliteInspection(sqlite::Connection& connection, Reader& reader, WriteBehind& writes)
      : SqlInspection(connection, reader), writes_(writes) {}

  Scanned scan(const Scan& scan) override;
  DeliveryId newest() override;
  void begin_backup(const std::filesystem::path& file) override;
  BackupProgress continue_backup() override;
  void end_backup() override;
  std::vector<std::string> find_damage() override;

  bool is_backing_up() const { return is_backing_up_; }

 private:
  WriteBehind& writes_;
  std::unique_ptr<sqlite::Connection> copy_;
  std::shared_ptr<sqlite3_backup> backup_;  // Writes to the tables reach the copy too.
  bool is_backing_up_ = false;
  std::size_t deferred_allowance_ = 0;  // Falls to nothing before a backup's first page is copied.
};

}  // namespace rmproxy::store
