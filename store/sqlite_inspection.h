// Inspection of a store on SQLite, through the connection that also writes it.
#pragma once

#include <memory>

#include "store/database.h"
#include "store/inspection.h"
#include "store/sqlite_backup.h"

namespace rmproxy::store {

class SqliteInspection final : public Inspection {
 public:
  SqliteInspection(sqlite::Connection& connection, Reader& reader)
      : connection_(connection), reader_(reader) {}

  Scanned scan(const Scan& scan) override;
  std::vector<CauseCount> causes(State state, std::size_t sample) override;
  DeliveryId newest() override;
  void begin_backup(const std::filesystem::path& file) override;
  BackupProgress continue_backup() override;
  void end_backup() override { backup_.reset(); }
  std::vector<std::string> find_damage() override;

  bool is_backing_up() const { return backup_ != nullptr; }

 private:
  sqlite::Connection& connection_;
  Reader& reader_;
  std::unique_ptr<sqlite::Backup> backup_;
};

}  // namespace rmproxy::store
