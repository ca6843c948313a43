#include "store/sqlite/connection.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <system_error>

#include "store/redo/gathering_vfs.h"
#include "store/sql/schema.h"

namespace rmproxy::store::sqlite {
namespace {

Failure failure_of(sqlite3* database) {
  std::string cause = sqlite3_errmsg(database);
  const int code = sqlite3_errcode(database);
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) return refusal_for(cause);
  if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && sqlite3_system_errno(database) != 0) {
    cause += ": " + std::generic_category().message(sqlite3_system_errno(database));
  }
  return Failure(cause);
}

// SQLite takes a null pointer for NULL, which an empty view may hold.
const char* data_of(std::string_view value) { return value.empty() ? "" : value.data(); }

}  // namespace

Query::~Query() { sqlite3_reset(statement_); }

bool Query::step() {
  column_ = 0;
  const int code = sqlite3_step(statement_);
  if (code == SQLITE_CORRUPT) throw Damage(refusal_for(sqlite3_errstr(code)).what());
  if (code != SQLITE_ROW && code != SQLITE_DONE) throw failure_of(sqlite3_db_handle(statement_));
  return code == SQLITE_ROW;
}

int Query::parameter_count() const { return sqlite3_bind_parameter_count(statement_); }

void Query::bind_integer(std::int64_t value) {
  sqlite3_bind_int64(statement_, ++parameter_, value);
}

void Query::bind_text(std::string_view value) {
  if (sqlite3_bind_text64(statement_, ++parameter_, data_of(value), value.size(), SQLITE_STATIC,
                          SQLITE_UTF8) != SQLITE_OK) {
    throw failure_of(sqlite3_db_handle(statement_));
  }
}

void Query::bind_blob(std::string_view value) {
  if (sqlite3_bind_blob64(statement_, ++parameter_, data_of(value), value.size(), SQLITE_STATIC) !=
      SQLITE_OK) {
    throw failure_of(sqlite3_db_handle(statement_));
  }
}

std::int64_t Query::read_integer() { return sqlite3_column_int64(statement_, column_++); }

std::string_view Query::read_bytes() {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column_));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column_++))};
}

Connection::Connection(const std::filesystem::path& file, const char* vfs) {
  // The statistics take a global lock for each allocation.
  [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  const int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;
  if (sqlite3_open_v2(file.c_str(), &database_, flags, gathering_vfs(vfs)) != SQLITE_OK) {
    const std::string cause = failure_of(database_).what();
    sqlite3_close(database_);
    throw Failure(cause);
  }
  // This spares each commit its lock calls; the folder's lock already keeps others out.
  sqlite3_exec(database_, "PRAGMA locking_mode = EXCLUSIVE", nullptr, nullptr, nullptr);
}

Connection::~Connection() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(database_);
}

void Connection::execute(const std::string& script) {
  if (sqlite3_exec(database_, script.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) {
    throw failure_of(database_);
  }
}

std::int64_t Connection::integer(const char* sql) {
  Query row = query(sql);
  std::int64_t value = 0;
  if (row.step()) row.read(value);
  return value;
}

Query Connection::query(const char* sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr && sqlite3_prepare_v3(database_, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                                 &statement, nullptr) != SQLITE_OK) {
    throw failure_of(database_);
  }
  return Query(statement);
}

void Connection::migrate() {
  for (const FormatStep& step : migrations_after(format())) {
    execute(fmt::format("BEGIN; {} PRAGMA user_version = {}; COMMIT;", step.sql, step.to));
  }
}

bool Connection::is_in_transaction() const { return sqlite3_get_autocommit(database_) == 0; }

void Connection::keep_log_on_close(bool keeps) {
  sqlite3_db_config(database_, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, keeps ? 1 : 0, nullptr);
}

void Connection::roll_back() noexcept {
  sqlite3_exec(database_, "ROLLBACK", nullptr, nullptr, nullptr);
}

}  // namespace rmproxy::store::sqlite
