// Pauses that grow while a target goes on closing connections unannounced.
#include "proxy/net/reuse.h"

#include <algorithm>
#include <array>

namespace rmproxy::net {
namespace {

using namespace std::chrono_literals;

// The first close may be a restart. Each return to reuse risks a message, so they become rare.
constexpr auto pauses = std::to_array<Duration>({0min, 1min, 10min, 60min});
constexpr Duration forgiven_after = 10min;

}  // namespace

Reuse::Verdict Reuse::verdict(const Usage& usage) const {
  const std::lock_guard lock(mutex_);
  if (usage.opened <= distrusted_until_) return Verdict::refused;
  const bool is_suspect =
      std::ranges::find(suspect_counts_, usage.responses) != suspect_counts_.end();
  return is_suspect ? Verdict::after_trial : Verdict::allowed;
}

void Reuse::on_trial_passed(const Usage& usage) {
  const std::lock_guard lock(mutex_);
  if (usage.opened > distrusted_until_) std::erase(suspect_counts_, usage.responses);
}

Duration Reuse::on_unannounced_close(const Usage& usage, Moment now) {
  const std::lock_guard lock(mutex_);
  if (usage.opened <= distrusted_until_) return Duration::zero();
  if (now > distrusted_until_ + forgiven_after) strikes_ = 0;
  const Duration pause = pauses[std::min(strikes_++, pauses.size() - 1)];
  distrusted_until_ = now + pause;
  // After a restart it may be another program, so the first response is suspect again.
  suspect_counts_ = {1, usage.responses};
  return pause;
}

}  // namespace rmproxy::net
