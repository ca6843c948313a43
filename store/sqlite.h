// RAII and typed values over SQLite's C interface. Every error is thrown as a Failure.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>

#include "base/bytes.h"
#include "base/time.h"

struct sqlite3;
struct sqlite3_stmt;

namespace rmproxy::store::sqlite {

// One run of a prepared statement. Bound text and bytes must outlive it.
class Query {
 public:
  explicit Query(sqlite3_stmt* statement) : statement_(statement) {}
  Query(const Query&) = delete;
  Query& operator=(const Query&) = delete;
  ~Query();

  // Binds the next parameters.
  template <typename... Values>
  Query& bind(const Values&... values) {
    (bind_one(values), ...);
    return *this;
  }

  bool step();  // Whether there is a row.

  // Reads the row's next columns. A string_view lasts until the next step.
  template <typename... Values>
  void read(Values&... values) {
    (read_one(values), ...);
  }

 private:
  template <typename Value>
  void bind_one(const Value& value) {
    if constexpr (std::is_same_v<Value, Bytes>) {
      bind_blob(value.view());
    } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
      bind_text(value);
    } else if constexpr (std::is_same_v<Value, Instant>) {
      bind_integer(value.time_since_epoch().count());
    } else {
      bind_integer(static_cast<std::int64_t>(value));
    }
  }

  template <typename Value>
  void read_one(Value& value) {
    if constexpr (std::is_same_v<Value, Bytes>) {
      value = Bytes(std::string(read_bytes()));
    } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
      value = read_bytes();
    } else if constexpr (std::is_same_v<Value, Instant>) {
      value = Instant(Duration(read_integer()));
    } else {
      value = static_cast<Value>(read_integer());
    }
  }

  void bind_integer(std::int64_t value);
  void bind_text(std::string_view value);
  void bind_blob(std::string_view value);
  std::int64_t read_integer();
  std::string_view read_bytes();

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
  void roll_back() noexcept;
  sqlite3* handle() const { return database_; }

 private:
  sqlite3* database_ = nullptr;
  std::unordered_map<const char*, sqlite3_stmt*> statements_;
};

}  // namespace rmproxy::store::sqlite
