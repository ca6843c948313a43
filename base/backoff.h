// The wait after a known failure: from 100 ms, doubling with jitter, up to a limit.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/time.h"

namespace rmproxy {

class Backoff {
 public:
  // The time of the next try, after one more failure.
  Instant fail(Instant now, Duration limit) {
    ++failures_;
    return retry_at(now, limit);
  }

  // The same, for a failure that has been counted already.
  Instant retry_at(Instant now, Duration limit) const {
    const unsigned doublings = std::clamp(failures_, 1U, 21U) - 1;
    const Duration wait = std::min(limit, Duration(std::int64_t{100} << doublings));
    // The jitter is a hash of the time, so that a simulation can replay it.
    const std::uint64_t noise =
        (static_cast<std::uint64_t>(now.time_since_epoch().count()) * 0x9E3779B97F4A7C15U) >> 56;
    return now + std::max(Duration(1), wait - wait * static_cast<std::int64_t>(noise) / 1024);
  }

  void reset() { failures_ = 0; }
  unsigned failures() const { return failures_; }

 private:
  unsigned failures_ = 0;
};

}  // namespace rmproxy
