#include "proxy/core/deliveries/refusals.h"

#include <algorithm>

namespace rmproxy::core {
namespace {

using namespace std::chrono_literals;

constexpr unsigned refusals_that_last = 4;
constexpr unsigned successes_that_tell = 3;

}  // namespace

void Refusals::add(Instant now, Duration took, Instant last_success, double max_rate) {
  if (count_++ == 0) first_at_ = success_seen_ = now;
  // Where refusals are slow, or the rate is low, a trial is long and so must be rarer. A service
  // that is slow to refuse is also likely to be waiting for something that is down.
  const Duration spacing(max_rate > 0 ? static_cast<Duration::rep>(1000 / max_rate) : 0);
  pace_ = std::clamp<Duration>(30 * std::max(took > 1s ? took : 0s, spacing), 1s, slowest_pace);
  follows_success_ = last_success > success_seen_ && last_success <= now - took;
  if (!follows_success_) return;
  ++successes_;
  success_seen_ = last_success;
}

Instant Refusals::lasting_from(bool refuses_all) const {
  return count_ + 1 < refusals_that_last && !refuses_all ? never : first_at_ + pace_ * 3 / 4;
}

bool Refusals::is_lasting(Instant now, bool refuses_all) const {
  return (count_ >= refusals_that_last || refuses_all) && now >= lasting_from(refuses_all);
}

bool Refusals::stands_alone() const {
  return follows_success_ && successes_ >= successes_that_tell;
}

}  // namespace rmproxy::core
