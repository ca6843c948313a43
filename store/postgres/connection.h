// RAII and typed values over libpq. Integers travel as BIGINT and all text as BYTEA, because a
// partner's text need not be in any encoding.
//
// Failure: every error is thrown as a Failure and closes the connection, which rolls back.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "store/database.h"
#include "store/sql/typed_query.h"

struct pg_conn;
struct pg_result;

namespace rmproxy::store::postgres {

// The server itself refused a statement, so its transaction has certainly not committed.
struct Refused : Failure {
  using Failure::Failure;
};

struct Parameter {
  unsigned type = 0;
  std::string bytes;
};

// Many values of one column as a single parameter.
class Array : public TypedQuery<Array> {
 public:
  Array();
  template <typename Values>
  static Array of(const Values& values) {
    Array array;
    for (const auto& value : values) array.bind(value);
    return array;
  }

  void bind_integer(std::int64_t value);
  void bind_text(std::string_view value);
  void bind_blob(std::string_view value) { bind_text(value); }

  std::size_t bytes() const { return bytes_.size(); }
  Parameter finish() &&;  // An empty one is taken for text.

 private:
  std::string bytes_;
  std::uint32_t count_ = 0;
  bool holds_integers_ = false;
};

class Connection;
using Rows = std::shared_ptr<pg_result>;

// One run of a prepared statement. Its parameters are ?1, ?2 and so on, as in SQLite.
class Query : public TypedQuery<Query> {
 public:
  Query(Connection& connection, std::string_view sql) : connection_(connection), sql_(sql) {}

  void bind_integer(std::int64_t value);
  void bind_text(std::string_view value);
  void bind_blob(std::string_view value) { bind_text(value); }
  Query& bind_array(Array array);

  // Sends it without waiting. It is one transaction with all up to the next step() or sync().
  void queue();
  bool step();  // Whether there is a row. The first call runs it, and fetches them all.

  std::int64_t read_integer();
  std::string_view read_bytes();

 private:
  Connection& connection_;
  std::string sql_;
  std::vector<Parameter> parameters_;
  Rows rows_;
  int row_ = -1;
  int column_ = 0;
};

class Connection {
 public:
  // It fails when the server says nothing for as long as `patience`.
  Connection(const std::string& url, Duration patience);

  Query query(std::string_view sql) { return {*this, sql}; }
  Query query(const char* sql) { return {*this, sql}; }
  std::int64_t integer(std::string_view sql);
  void execute(const std::string& script);  // Not while statements are queued.
  Rows sync();                              // Waits for what was queued; gives the last one's rows.

 private:
  friend class Query;

  pg_conn* handle() const;
  void queue(const std::string& sql, const std::vector<Parameter>& parameters);
  Rows next_result();
  void await_input();
  void check(int succeeded);
  template <typename Kind = Failure>
  [[noreturn]] void fail(std::string_view cause);

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
  Duration patience_;
  std::map<std::string, std::string> statement_names_;  // By their SQL.
};

}  // namespace rmproxy::store::postgres
