#include "store/write_behind.h"

#include <algorithm>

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

constexpr const char* highest_id_sql = R"sql(
SELECT max(coalesce((SELECT max(id) FROM messages), 0),
           coalesce((SELECT max(id) FROM deliveries), 0)))sql";

std::optional<LogMark> read_mark(sqlite::Connection& connection) {
  sqlite::Query row = connection.query("SELECT salt, first, last FROM redo_mark");
  if (!row.step()) return std::nullopt;
  LogMark mark;
  row.read(mark.salt, mark.first, mark.last);
  return mark;
}

Statements read_statements(sqlite::Connection& connection) {
  Statements statements;
  sqlite::Query rows = connection.query("SELECT sql FROM redo_statements ORDER BY number");
  while (rows.step()) rows.read(statements.emplace_back());
  return statements;
}

}  // namespace

WriteBehind::WriteBehind(sqlite::Connection& connection, const std::filesystem::path& database,
                         const char* vfs)
    : connection_(connection), log_(database, vfs) {}

WriteBehind::~WriteBehind() {
  if (!deferred_) return;
  try {
    while (deferred_->size() > 0) catch_up();
    guarded([&] { detach_log(connection_); });
    if (in_transaction_) connection_.execute("COMMIT");
    log_.abolish();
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

void WriteBehind::recover() {
  connection_.execute(log_tables);
  const std::optional<LogMark> mark = read_mark(connection_);
  if (!mark) return;
  const Statements& statements = *replayed_statements_.insert(read_statements(connection_)).first;
  std::uint64_t bytes = 0;
  connection_.execute("BEGIN");
  log_.replay(*mark, [&](std::string_view entries) {
    if (bytes > max_uncommitted_bytes) {
      connection_.execute("COMMIT; BEGIN");
      bytes = 0;
    }
    run_entries(connection_, statements, entries);
    bytes += entries.size();
  });
  detach_log(connection_);
  connection_.execute("COMMIT");
}

void WriteBehind::start() {
  log_.establish();
  begin();
  connection_.execute("DELETE FROM redo_statements; INSERT INTO redo_mark DEFAULT VALUES");
  for (const std::string& sql : repeatable_redo_statements()) {
    connection_.query("INSERT INTO redo_statements (sql) VALUES (?1)").bind(sql).step();
  }
  save_mark(log_.next());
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
    });
  } catch (const Failure& failure) {
    return {if_it_fails, failure.what()};
  }
  return {};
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
  begin();
  const LogMark mark = log_.mark_from(first);
  connection_.query("UPDATE redo_mark SET salt = ?1, first = ?2, last = ?3")
      .bind(mark.salt, mark.first, mark.last)
      .step();
  connection_.query("COMMIT").step();
  in_transaction_ = false;
  uncommitted_entries_ = uncommitted_bytes_ = 0;
  first_needed_ = first;
}

}  // namespace rmproxy::store
