// How a record's fields become SQL values, and back: each is an integer, text or a blob.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/bytes.h"
#include "base/time.h"

namespace rmproxy::store {

// `Self` has bind_integer(), bind_text() and bind_blob() and, if it is read, read_integer() and
// read_bytes().
template <typename Self>
class TypedQuery {
 public:
  // Binds the next parameters.
  template <typename... Values>
  Self& bind(const Values&... values) {
    (bind_one(values), ...);
    return self();
  }

  // Reads the row's next columns. A string_view lasts until the next step.
  template <typename... Values>
  void read(Values&... values) {
    (read_one(values), ...);
  }

 private:
  Self& self() { return static_cast<Self&>(*this); }

  template <typename Value>
  void bind_one(const Value& value) {
    if constexpr (std::is_same_v<Value, Bytes>) {
      self().bind_blob(value.view());
    } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
      self().bind_text(value);
    } else if constexpr (std::is_same_v<Value, Instant>) {
      self().bind_integer(value.time_since_epoch().count());
    } else {
      self().bind_integer(static_cast<std::int64_t>(value));
    }
  }

  template <typename Value>
  void read_one(Value& value) {
    if constexpr (std::is_same_v<Value, Bytes>) {
      value = Bytes(std::string(self().read_bytes()));
    } else if constexpr (std::is_convertible_v<Value, std::string_view>) {
      value = self().read_bytes();
    } else if constexpr (std::is_same_v<Value, Instant>) {
      value = Instant(Duration(self().read_integer()));
    } else {
      value = static_cast<Value>(self().read_integer());
    }
  }
};

}  // namespace rmproxy::store
