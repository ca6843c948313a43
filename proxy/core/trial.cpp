#include "proxy/core/trial.h"

#include <algorithm>

namespace rmproxy::core {
namespace {

using namespace std::chrono_literals;

constexpr unsigned refusals_that_last = 4;
constexpr unsigned successes_that_tell = 3;
constexpr std::size_t deepest_trial = 256;
constexpr Duration longest_pause = 15min;

}  // namespace

void Refusals::add(Instant now, Duration took, Instant last_success) {
  if (count_++ == 0) first_at_ = success_seen_ = now;
  took_ = took;
  follows_success_ = last_success > success_seen_ && last_success <= now - took;
  if (!follows_success_) return;
  ++successes_;
  success_seen_ = last_success;
}

// A service that is slow to refuse is likely waiting for something that is down, and a trial there
// would be long.
Duration Refusals::pace() const { return took_ > 1s ? std::min(30 * took_, longest_pause) : 1s; }

Instant Refusals::lasting_from() const {
  return count_ + 1 < refusals_that_last ? never : first_at_ + pace() * 3 / 4;
}

bool Refusals::is_lasting(Instant now) const {
  return count_ >= refusals_that_last && now >= lasting_from();
}

bool Refusals::stands_alone() const {
  return follows_success_ && successes_ >= successes_that_tell;
}

void TrialSchedule::on_no_verdict(std::size_t passed_over, Duration pace, Instant now) {
  passed_in_all_ += static_cast<std::int64_t>(passed_over);
  next_at_ = now + std::min(pace * passed_in_all_, longest_pause);
  depth_ = std::clamp(4 * passed_over, depth_, deepest_trial);
}

}  // namespace rmproxy::core
