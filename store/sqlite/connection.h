// RAII and typed values over SQLite's C interface. Every error is thrown as a Failure.
#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

#include "store/damage.h"
#include "store/database.h"
#include "store/sql/typed_query.h"

struct sqlite3;
struct sqlite3_stmt;

namespace rmproxy::store::sqlite {

// A page is not what SQLite wrote.
struct Damage : Failure {
  using Failure::Failure;
};

// One run of a prepared statement. Bound text and bytes must outlive it.
class Query : public TypedQuery<Query> {
 public:
  explicit Query(sqlite3_stmt* statement) : statement_(statement) {}
  Query(const Query&) = delete;
  Query& operator=(const Query&) = delete;
  ~Query();

  bool step();  // Whether there is a row.

  int parameter_count() const;
  void bind_integer(std::int64_t value);
  void bind_text(std::string_view value);
  void bind_blob(std::string_view value);
  std::int64_t read_integer();
  std::string_view read_bytes();

 private:
  sqlite3_stmt* statement_;
  int parameter_ = 0;
  int column_ = 0;
};

class Connection {
 public:
  // `vfs` names an SQLite file system; null is the default one.
  Connection(const std::filesystem::path& file, const char* vfs);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void execute(const std::string& script);
  std::int64_t integer(const char* sql);
  // `sql` must live as long as the connection: it is prepared once and found by its address.
  Query query(const char* sql);
  // For `sql` that would not live so long.
  Query query_copy(std::string sql) { return query(texts_.insert(std::move(sql)).first->c_str()); }
  std::int64_t format() { return integer("PRAGMA user_version"); }
  void migrate();  // To today's format, with a transaction for each step.
  bool is_in_transaction() const;
  void roll_back() noexcept;
  // Whether closing leaves the files as they are, rather than move the log into the database.
  void keep_log_on_close(bool keeps);
  sqlite3* handle() const { return database_; }

 private:
  sqlite3* database_ = nullptr;
  std::unordered_map<const char*, sqlite3_stmt*> statements_;
  std::set<std::string> texts_;
};

// As sql/database.h and sql/inspection.h ask.
struct Dialect {
  using Connection = sqlite::Connection;
  static constexpr const char* own = "true";
  static constexpr const char* newest_id = "max(id)";
  static constexpr std::size_t bodies_per_scan = 2000;

  static Failure damaged(const std::string& cause) { return refusal_for(cause); }

  static std::string in_span(const std::string& select, bool /*at_rest*/) {
    return select +
           " WHERE queue = ?1 AND position > ?2 AND position <= ?3 ORDER BY position LIMIT ?4";
  }
};

}  // namespace rmproxy::store::sqlite
