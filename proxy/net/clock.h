// The wall clock, steps and all, for what other machines compare with theirs.
#pragma once

#include <ctime>

#include "base/time.h"

namespace rmproxy::net {

// A message reads it four times, and needs no finer time than the kernel's last tick.
inline Instant calendar_time() {
  timespec time{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &time);
  return Instant(std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec / 1'000'000));
}

}  // namespace rmproxy::net
