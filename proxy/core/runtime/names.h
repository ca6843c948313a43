// What people and scripts call a delivery's states.
#pragma once

#include <array>
#include <string_view>

#include "store/records.h"

namespace rmproxy::core {

// By the state's number.
inline constexpr std::array<std::string_view, store::state_count> state_names = {
    "queued",      "sending",   "unacknowledged", "awaiting_reply",
    "unconfirmed", "delivered", "replied",        "withdrawn",
    "discarded",   "",          "held",           "in_doubt",
    "dead",        "unmatched", "waiting",        "expired"};

constexpr std::string_view name_of(store::State state) {
  return state_names[static_cast<std::size_t>(state)];
}

}  // namespace rmproxy::core
