// Durations and sizes as people write them: "200ms", "7d", "64MiB".
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

namespace rmproxy::config {

// Far from overflow when added to an Instant or turned into nanoseconds.
inline constexpr Duration longest_duration = std::chrono::days(3650);

// It needs its unit: 60 is seconds to most people.
Result<Duration> parse_duration(std::string_view text);
// For WS-Policy's timers, where a bare number is milliseconds as it is in a policy.
Result<Duration> parse_timer(std::string_view text);
Result<std::uint64_t> parse_size(std::string_view text);  // A bare number is bytes.

// Each uses the largest unit that loses nothing.
std::string format_duration(Duration duration);
std::string format_size(std::uint64_t size);

}  // namespace rmproxy::config
