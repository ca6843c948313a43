#include "store/sqlite/inspection.h"

#include <sqlite3.h>

#include "store/backup.h"

namespace rmproxy::store {
namespace {

constexpr int pages_per_backup_step = 256;

}  // namespace

Scanned SqliteInspection::scan(const Scan& scan) {
  const std::optional<DeliveryId> whole_up_to = writes_.deferred().write_out(scan);
  Scanned scanned = SqlInspection::scan(scan);
  if (!whole_up_to) return scanned;
  const auto is_beyond = [&](DeliveryId id) { return scan.comes_before(*whole_up_to, id); };
  std::erase_if(scanned.matches, [&](const Delivery& row) { return is_beyond(row.progress.id); });
  if (!scanned.next || is_beyond(*scanned.next)) scanned.next = whole_up_to;
  return scanned;
}

DeliveryId SqliteInspection::newest() {
  return std::max(SqlInspection::newest(), writes_.deferred().newest());
}

void SqliteInspection::begin_backup(const std::filesystem::path& file) {
  if (is_backing_up_) throw Failure("another backup is being made");
  auto copy = std::make_unique<sqlite::Connection>(file, nullptr);
  // A sync of the whole copy would stall the source's commits, so it is left to another thread.
  copy->execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
  backup_ = {sqlite3_backup_init(copy->handle(), "main", connection().handle(), "main"),
             sqlite3_backup_finish};
  if (!backup_) throw Failure(sqlite3_errmsg(copy->handle()));
  copy_ = std::move(copy);
  is_backing_up_ = true;
  deferred_allowance_ = writes_.deferred().size();
}

BackupProgress SqliteInspection::continue_backup() {
  if (!backup_) throw Failure("the store was reopened while it was being copied");
  // The copy has no redo log, so the tables must hold everything whenever it might finish. Each
  // step leaves a quarter fewer rows deferred, however many come in between.
  deferred_allowance_ = deferred_allowance_ * 3 / 4;
  while (writes_.deferred().size() > deferred_allowance_) writes_.deferred().write_out_some();
  writes_.checkpoint();
  if (writes_.deferred().size() > 0) return {.copied = 0, .total = 1};  // Nothing so far.
  const int code = sqlite3_backup_step(backup_.get(), pages_per_backup_step);
  if (code != SQLITE_OK && code != SQLITE_DONE) throw Failure(sqlite3_errstr(code));
  const auto total = static_cast<std::uint64_t>(sqlite3_backup_pagecount(backup_.get()));
  const BackupProgress progress{total - sqlite3_backup_remaining(backup_.get()), total,
                                code == SQLITE_DONE};
  if (progress.finished) {
    backup_.reset();
    const std::unique_ptr<sqlite::Connection> copy = std::move(copy_);  // Whole once it is closed.
    WriteBehind::detach_log(*copy);
    copy->query("REPLACE INTO facts (id, value) VALUES (?1, unixepoch())")
        .bind(std::string_view(backup_fact))
        .step();
  }
  return progress;
}

void SqliteInspection::end_backup() {
  backup_.reset();
  copy_.reset();
  is_backing_up_ = false;
}

std::vector<std::string> SqliteInspection::find_damage() {
  writes_.deferred().write_out_all();
  writes_.checkpoint();
  std::vector<std::string> damage;
  sqlite::Query verdicts = connection().query("PRAGMA integrity_check");
  while (verdicts.step()) verdicts.read(damage.emplace_back());
  std::erase(damage, "ok");
  return damage.empty() ? SqlInspection::find_damage() : damage;
}

}  // namespace rmproxy::store
