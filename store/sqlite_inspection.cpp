#include "store/sqlite_inspection.h"

namespace rmproxy::store {
namespace {

constexpr int pages_per_backup_step = 256;

}  // namespace

void SqliteInspection::begin_backup(const std::filesystem::path& file) {
  if (backup_) throw Failure("another backup is being made");
  backup_ = std::make_unique<sqlite::Backup>(connection(), file);
}

BackupProgress SqliteInspection::continue_backup() {
  if (!backup_) throw Failure("the store was reopened while it was being copied");
  return backup_->step(pages_per_backup_step);
}

std::vector<std::string> SqliteInspection::find_damage() {
  std::vector<std::string> damage;
  sqlite::Query verdicts = connection().query("PRAGMA integrity_check");
  while (verdicts.step()) verdicts.read(damage.emplace_back());
  std::erase(damage, "ok");
  return damage.empty() ? SqlInspection::find_damage() : damage;
}

}  // namespace rmproxy::store
