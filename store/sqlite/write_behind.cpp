#include "store/sqlite/write_behind.h"

#include "store/damage.h"
#include "store/folder.h"
#include "store/sqlite/audit_filing.h"
#include "store/sqlite/vouching.h"

namespace rmproxy::store {
namespace {

// These bound the memory that is spent, and the pause that one checkpoint makes.
constexpr std::size_t max_deferred_rows = 1 << 16;
constexpr std::size_t max_uncommitted_entries = 8192;
constexpr std::uint64_t max_uncommitted_bytes = 4 << 20;
// A full log is freed by at least this share, so that not every batch needs a checkpoint.
constexpr std::uint64_t steps_per_lap = 32;

// These belong to the log and not to a format: they are read before any migration.
constexpr const char* log_tables = R"sql(
CREATE TABLE IF NOT EXISTS redo_mark (salt INTEGER, first INTEGER, last INTEGER);
CREATE TABLE IF NOT EXISTS redo_statements (number INTEGER PRIMARY KEY, sql TEXT);
)sql";

constexpr const char* has_mark_sql = "SELECT 1 FROM sqlite_schema WHERE name = 'redo_mark'";

constexpr const char* highest_id_sql = R"sql(
SELECT max(coalesce((SELECT max(id) FROM messages), 0),
           coalesce((SELECT max(id) FROM deliveries), 0)))sql";

Generation generation_of(sqlite::Connection& tables) {
  return static_cast<Generation>(tables.integer("PRAGMA application_id"));
}

Generation advance_generation(sqlite::Connection& tables) {
  const Generation next{static_cast<std::uint32_t>(generation_of(tables)) + 1};
  tables.execute("PRAGMA application_id = " + std::to_string(static_cast<std::int32_t>(next)));
  return next;
}

}  // namespace

std::optional<LogMark> WriteBehind::read_mark(sqlite::Connection& tables) {
  if (tables.integer(has_mark_sql) == 0) return std::nullopt;
  sqlite::Query row = tables.query("SELECT salt, first, last FROM redo_mark");
  if (!row.step()) return std::nullopt;
  LogMark mark;
  row.read(mark.salt, mark.first, mark.last);
  return mark;
}

Statements WriteBehind::read_statements(sqlite::Connection& tables) {
  Statements statements;
  sqlite::Query rows = tables.query("SELECT sql FROM redo_statements ORDER BY number");
  while (rows.step()) rows.read(statements.emplace_back());
  return statements;
}

WriteBehind::WriteBehind(sqlite::Connection& connection, const std::filesystem::path& database,
                         const char* vfs)
    : connection_(connection), database_(database), log_(database, vfs) {}

WriteBehind::~WriteBehind() {
  if (!deferred_) return;
  try {
    while (deferred_->size() > 0) catch_up();
    guarded([&] {
      audit_->sync();
      detach_log(connection_);
    });
    if (in_transaction_) connection_.execute("COMMIT");
    log_.abolish();
    witness_->dismiss();
  } catch (const Failure&) {
    connection_.roll_back();  // The next owner will run the log.
  }
}

template <typename Work>
void WriteBehind::guarded(const Work& work) {
  // SQLite answers some errors with a rollback, even those of a read.
  if (failure_.empty() && in_transaction_ != connection_.is_in_transaction()) {
    failure_ = "an error has undone its latest changes to the tables";
  }
  if (!failure_.empty()) throw Failure(failure_);
  try {
    work();
  } catch (const std::exception& failure) {
    failure_ = failure.what();
    throw;
  }
}

void WriteBehind::refuse_mismatch() {
  if (const std::optional<Testimony> testimony = Witness::read(database_)) {
    refuse_mismatched_tables(generation_of(connection_), read_mark(connection_), *testimony);
  }
}

bool WriteBehind::recover() {
  const std::optional<LogMark> mark = read_mark(connection_);
  if (!mark) return false;
  const std::optional<Testimony> testimony = Witness::read(database_);
  const Statements& statements = *replayed_statements_.insert(read_statements(connection_)).first;
  std::uint64_t bytes = 0;
  connection_.execute("BEGIN");
  const auto run_record = [&](std::string_view entries) {
    if (bytes > max_uncommitted_bytes) {
      connection_.execute("COMMIT; BEGIN");
      bytes = 0;
    }
    run_entries(connection_, statements, entries);
    bytes += entries.size();
  };
  const Replayed replayed = log_.replay(*mark, witnessed_end(*mark, testimony), run_record);
  for (const std::string& doubt : doubts_about(replayed, *mark, testimony)) {
    report_damage(database_.parent_path(), doubt);
  }
  // Until its first commit, a store may not have had the time to make one.
  if (!testimony && generation_of(connection_) != Generation{} &&
      replayed.reached != LogPosition::none) {
    report_damage(database_.parent_path(),
                  "rmproxy.db-witness is missing or damaged, so it is not known whether the other "
                  "files are complete");
  }
  detach_log(connection_);
  connection_.execute("COMMIT");
  return true;
}

void WriteBehind::start() {
  witness_.emplace(database_);
  log_.establish();
  begin();
  const std::filesystem::path folder = database_.parent_path();
  if (file_audit_blocks(connection_, folder / audit_name) > 0) {
    report_damage(folder, "some of the newest entries of the audit trail were damaged");
  }
  audit_.emplace(folder / audit_name);
  connection_.execute(log_tables);
  connection_.execute("DELETE FROM redo_statements; INSERT INTO redo_mark DEFAULT VALUES");
  for (const std::string& sql : repeatable_redo_statements()) {
    connection_.query("INSERT INTO redo_statements (sql) VALUES (?1)").bind(sql).step();
  }
  save_mark(log_.next());
  witness_->sync();
  deferred_.emplace([this](const Extent& entry) { run(entry); },
                    connection_.integer(highest_id_sql));
}

void WriteBehind::start_over() {
  guarded([&] {
    if (!std::exchange(in_transaction_, false)) return;
    connection_.roll_back();
    recover();
    start();
  });
}

void WriteBehind::detach_log(sqlite::Connection& tables) {
  advance_generation(tables);
  tables.execute("DELETE FROM redo_mark");
}

Commit WriteBehind::commit(const std::vector<Write>& writes) {
  auto if_it_fails = Commit::Outcome::rejected;
  try {
    guarded([&] {
      if (writes.empty()) return;
      std::string& draft = log_.draft();
      std::vector<std::size_t> starts;
      starts.reserve(writes.size() + 1);
      for (const Write& write : writes) {
        starts.push_back(draft.size());
        append_entry(draft, write);
      }
      starts.push_back(draft.size());

      const LogPosition record = log_.place(capacity_);
      make_room();
      for (std::size_t i = 0; i < writes.size(); ++i) {
        deferred_->take(writes[i],
                        {record, starts[i], static_cast<std::uint32_t>(starts[i + 1] - starts[i])});
      }
      if_it_fails = Commit::Outcome::unknown;
      log_.append();
      witness_->note(generation_, log_.mark_from(first_needed_));
      add_to_audit(writes, record);
    });
  } catch (const Failure& failure) {
    return {if_it_fails, failure.what()};
  }
  return {};
}

void WriteBehind::add_to_audit(const std::vector<Write>& writes, LogPosition record) {
  for (const Write& write : writes) {
    if (const auto* block = std::get_if<AuditBlock>(&write)) {
      audit_->add(*block);
      first_unsynced_audit_ = std::min(first_unsynced_audit_, record);
    }
  }
}

void WriteBehind::flush_audit() {
  guarded([&] { audit_->flush(); });
}

void WriteBehind::make_room() {
  if (first_needed_ < log_.first_spared()) {
    const LogPosition freed = log_.first_spared() + capacity_ / steps_per_lap;
    while (first_needed_ < freed) {
      deferred_->write_out_some(freed);
      checkpoint();
    }
  }
  if (deferred_->size() > max_deferred_rows) deferred_->write_out_some();
  if (uncommitted_entries_ > max_uncommitted_entries ||
      uncommitted_bytes_ > max_uncommitted_bytes) {
    checkpoint();
  }
}

void WriteBehind::checkpoint() {
  guarded([&] {
    const LogPosition first = deferred_->oldest().value_or(log_.next());
    if (in_transaction_ || first != first_needed_) save_mark(first);
  });
}

void WriteBehind::catch_up() {
  deferred_->write_out_some();
  checkpoint();
  if (deferred_->size() == 0) guarded([&] { log_.empty(); });
}

void WriteBehind::begin() {
  if (in_transaction_) return;
  connection_.query("BEGIN").step();
  in_transaction_ = true;
}

void WriteBehind::run(const Extent& entry) {
  guarded([&] {
    begin();
    run_entries(connection_, redo_statements(), log_.read(entry));
    ++uncommitted_entries_;
    uncommitted_bytes_ += entry.size;
  });
}

void WriteBehind::save_mark(LogPosition first) {
  if (first > first_unsynced_audit_) {
    audit_->sync();
    first_unsynced_audit_ = LogPosition::end;
  }
  begin();
  const LogMark mark = log_.mark_from(first);
  connection_.query("UPDATE redo_mark SET salt = ?1, first = ?2, last = ?3")
      .bind(mark.salt, mark.first, mark.last)
      .step();
  generation_ = advance_generation(connection_);
  connection_.query("COMMIT").step();
  witness_->note(generation_, mark);
  in_transaction_ = false;
  uncommitted_entries_ = uncommitted_bytes_ = 0;
  first_needed_ = first;
}

}  // namespace rmproxy::store
