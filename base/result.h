// Errors as values. An Error's text names the cause and, where there is one, the remedy.
#pragma once

#include <string>
#include <utility>
#include <variant>

namespace rmproxy {

struct Error {
  std::string message;
};

template <typename T = std::monostate, typename E = Error>
class [[nodiscard]] Result {
 public:
  Result() = default;
  Result(const T& value) : state_(std::in_place_index<0>, value) {}
  Result(T&& value) : state_(std::in_place_index<0>, std::move(value)) {}
  Result(E error) : state_(std::in_place_index<1>, std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const E& error() const { return std::get<1>(state_); }

 private:
  std::variant<T, E> state_;
};

}  // namespace rmproxy
