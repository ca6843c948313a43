#include "store/sqlite/salvage_tables.h"

#include <fstream>

#include "store/sql/schema.h"
#include "store/sqlite/vouching.h"
#include "store/sqlite/wal.h"
#include "store/sqlite/write_behind.h"

namespace rmproxy::store {
namespace {

// With a writable schema, SQLite also reads a file that is shorter than its header says.
constexpr const char* lenient_settings = "PRAGMA writable_schema = ON; PRAGMA synchronous = OFF";

// SQLite reads nothing of a file whose first bytes are wrong, and they are the same in every store.
void mend_header(const std::filesystem::path& database) {
  using namespace std::string_view_literals;
  constexpr std::string_view start = "SQLite format 3\0\x10\0\2\2\0\x40\x20\x20"sv;
  if (std::filesystem::file_size(database) < start.size()) return;
  std::fstream(database, std::ios::in | std::ios::out | std::ios::binary) << start;
}

bool lacks_commits(const std::filesystem::path& database) {
  const std::optional<Testimony> testimony = Witness::read(database);
  return testimony && sqlite::readable_generation(database) - testimony->generation < 0;
}

}  // namespace

SalvagedTables::SalvagedTables(const std::filesystem::path& database,
                               std::vector<std::string>& losses)
    : losses_(losses) {
  mend_header(database);
  if (lacks_commits(database)) sqlite::reseal_wal(database);
  if (lacks_commits(database) || sqlite::is_older_than_its_wal(database)) {
    losses_.emplace_back("some commits of the tables, with whatever the redo log no longer holds");
  }
  open(database);
  refuse_newer_format(connection_->format());
  run_log(database);
  connection_->migrate();
}

void SalvagedTables::open(const std::filesystem::path& database) {
  try {
    connection_ = std::make_unique<sqlite::Connection>(database, nullptr);
    connection_->execute(lenient_settings);
    connection_->execute("SELECT 1 FROM deliveries, messages LIMIT 0");
  } catch (const Failure& failure) {
    const std::string cause_and_remedy = failure.what();
    losses_.push_back("all of the tables: " +
                      cause_and_remedy.substr(0, cause_and_remedy.find(';')));
    connection_ = std::make_unique<sqlite::Connection>(database.string() + ".new", nullptr);
    connection_->execute(lenient_settings);
    connection_->migrate();
  }
}

void SalvagedTables::run_log(const std::filesystem::path& database) {
  const std::optional<Testimony> testimony = Witness::read(database);
  std::optional<LogMark> mark;
  try {
    mark = WriteBehind::read_mark(*connection_);
    if (connection_->format() < format_version) {
      statements_ = WriteBehind::read_statements(*connection_);
    }
  } catch (const Failure&) {
    mark.reset();  // The witness may still know the log.
  }
  const auto generation = static_cast<Generation>(connection_->integer("PRAGMA application_id"));
  if (testimony && generation - testimony->generation <= 0 &&
      (!mark || mark->salt != testimony->mark.salt)) {
    mark = LogMark{.salt = testimony->mark.salt};
  }
  if (!mark) return;
  if (!testimony && generation != Generation{}) {
    losses_.emplace_back("perhaps the newest batches, as rmproxy.db-witness is missing or damaged");
  }
  mark->last = std::max(mark->last, witnessed_end(*mark, testimony));
  const bool is_whole = RedoLog(database, nullptr).salvage(*mark, [&](std::string_view entries) {
    try {
      run_entries(*connection_, statements_, entries);
    } catch (const Failure&) {
      losses_.emplace_back("part of a batch in the redo log");
    }
  });
  if (!is_whole) losses_.emplace_back("some batches of the redo log");
}

}  // namespace rmproxy::store
