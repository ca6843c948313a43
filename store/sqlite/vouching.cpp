#include "store/sqlite/vouching.h"

#include "store/damage.h"
#include "store/folder.h"
#include "store/sqlite/wal.h"

namespace rmproxy::store {

void refuse_mismatched_files(const std::filesystem::path& database) {
  const std::string name = database;
  if (!has_content(database) && (has_content(name + "-wal") || has_content(name + redo_suffix) ||
                                 has_content(database.parent_path() / "bodies"))) {
    throw refusal_for("rmproxy.db is missing or empty, but other files of a store are there");
  }
  if (sqlite::is_older_than_its_wal(database)) {
    throw refusal_for("rmproxy.db is damaged, or older than rmproxy.db-wal");
  }
}

void refuse_mismatched_tables(Generation generation, const std::optional<LogMark>& mark,
                              const Testimony& testimony) {
  if (generation - testimony.generation < 0) {
    throw refusal_for(
        "its tables lack commits that were synced, so rmproxy.db or rmproxy.db-wal is damaged, "
        "missing or an older copy (a backup must be restored into an empty folder)");
  }
  if (generation == testimony.generation &&
      (!mark || mark->salt != testimony.mark.salt || mark->first != testimony.mark.first)) {
    throw refusal_for("its tables have lost their place in the redo log");
  }
}

LogPosition witnessed_end(const LogMark& mark, const std::optional<Testimony>& testimony) {
  return testimony && testimony->mark.salt == mark.salt ? testimony->mark.last : LogPosition::none;
}

std::vector<std::string> doubts_about(const Replayed& replayed, const LogMark& mark,
                                      const std::optional<Testimony>& testimony) {
  std::vector<std::string> doubts;
  const LogPosition end = witnessed_end(mark, testimony);
  if (end >= mark.first && replayed.reached < end) {
    doubts.emplace_back(
        "the end of rmproxy.db-redo is missing: the last messages that were acknowledged before "
        "the crash are lost, and the last that were sent may be sent again");
  } else if (replayed.ends_torn && !(testimony && testimony->is_exact)) {
    doubts.emplace_back(
        "the last record of rmproxy.db-redo is incomplete: after a power cut nothing is lost by "
        "that, but otherwise the last messages that were acknowledged may be");
  }
  if (replayed.has_damage) {
    doubts.emplace_back(
        "a record of rmproxy.db-redo is damaged: a message in it may become a dead letter");
  }
  return doubts;
}

}  // namespace rmproxy::store
