// Time as a value. Only the engine reads a clock; everything else is told the time.
#pragma once

#include <chrono>

namespace rmproxy {

using Duration = std::chrono::milliseconds;

// The calendar time at start-up plus the steady time since, so that it means something in the
// store and on the status page, yet no timer notices a step of the wall clock.
using Instant = std::chrono::sys_time<Duration>;

inline constexpr Instant never = Instant::max();

}  // namespace rmproxy
