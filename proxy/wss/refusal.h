// Why a message cannot be protected or believed. The cause is for the operator, never the peer.
#pragma once

#include <fmt/core.h>

#include <stdexcept>

namespace rmproxy::wss {

struct Refusal : std::runtime_error {
  template <typename... Values>
  explicit Refusal(fmt::format_string<Values...> cause, Values&&... values)
      : std::runtime_error(fmt::format(cause, std::forward<Values>(values)...)) {}

  bool is_about_context = false;  // It is unknown or has expired, which the peer may be told.
};

}  // namespace rmproxy::wss
