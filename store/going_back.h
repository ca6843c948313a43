// What a store and the core agree on, so that a store that was put back gives no id twice.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "base/time.h"

namespace rmproxy::store {

// The original of this store may have sent any delivery up to that id.
inline constexpr const char* last_copied_id_fact = "last_id_in_backup";
// In a snapshot whose id counter is the start of a range, which must be taken as it is.
inline constexpr const char* id_range_fact = "ids_come_in_ranges";

// More than a proxy uses over time, so that its counter stays behind the clock.
inline constexpr std::int64_t ids_per_ms = 128;

// No start counts from less. Whatever the clock says, it leaves room in a MessageID's 48 bits.
constexpr std::int64_t id_floor(Instant now) {
  constexpr Instant year_2025{std::chrono::seconds(1'735'689'600)};
  return std::clamp<Duration>(now - year_2025, {}, std::chrono::years(60)).count() * ids_per_ms;
}

}  // namespace rmproxy::store
