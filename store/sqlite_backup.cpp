#include "store/sqlite_backup.h"

#include <sqlite3.h>

#include <utility>

#include "store/database.h"

namespace rmproxy::store::sqlite {

Backup::Backup(Connection& source, const std::filesystem::path& file)
    : copy_(std::make_unique<Connection>(file, nullptr)) {
  // A sync of the whole copy would stall the source's commits, so it is left to another thread.
  copy_->execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
  backup_ = sqlite3_backup_init(copy_->handle(), "main", source.handle(), "main");
  if (backup_ == nullptr) throw Failure(sqlite3_errmsg(copy_->handle()));
}

Backup::~Backup() { sqlite3_backup_finish(backup_); }

BackupProgress Backup::step(int pages) {
  const int code = sqlite3_backup_step(backup_, pages);
  if (code != SQLITE_OK && code != SQLITE_DONE) throw Failure(sqlite3_errstr(code));
  const auto total = static_cast<std::uint64_t>(sqlite3_backup_pagecount(backup_));
  return {total - sqlite3_backup_remaining(backup_), total, code == SQLITE_DONE};
}

std::unique_ptr<Connection> Backup::finish() {
  sqlite3_backup_finish(std::exchange(backup_, nullptr));
  return std::move(copy_);
}

}  // namespace rmproxy::store::sqlite
