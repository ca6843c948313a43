#include "store/sqlite_inspection.h"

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
  if (backup_) throw Failure("another backup is being made");
  backup_ = std::make_unique<sqlite::Backup>(connection(), file);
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
  const BackupProgress progress = backup_->step(pages_per_backup_step);
  if (progress.finished) {
    const std::unique_ptr<sqlite::Connection> copy = backup_->finish();
    WriteBehind::detach_log(*copy);
    copy->query("REPLACE INTO facts (id, value) VALUES (?1, unixepoch())")
        .bind(std::string_view(backup_fact))
        .step();
  }
  return progress;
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
