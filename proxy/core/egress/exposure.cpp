#include "proxy/core/egress/exposure.h"

#include <algorithm>
#include <array>
#include <utility>

namespace rmproxy::core {
namespace {

using namespace std::chrono_literals;

// Work comes in batches, so a moment with little on its way disproves nothing.
constexpr Duration proof_lifetime = 250ms;

// Before one more is put at stake, by how many are already. The last holds from then on.
constexpr std::array<Duration, 10> pauses = {0s, 0s, 0s, 0s, 3s, 12s, 48s, 4min, 15min, 30min};
constexpr Duration longest_pause_after_return = 10min;

// Some services work although they fail every probe, so now and then a message goes all the same.
constexpr std::array<Duration, 6> pauses_while_absent = {5s, 1min, 4min, 10min, 20min, 1h};

template <typename Pauses>
Duration pause_of(const Pauses& all, std::size_t index) {
  return all[std::min(index, all.size() - 1)];
}

}  // namespace

std::size_t Exposure::proven(Instant now) const {
  const bool is_idle = in_flight_ == 0 && !has_failed_ && now > proven_at_ + proof_lifetime;
  return is_idle ? 0 : proven_;
}

Instant Exposure::next_at(Presence presence, bool follows_failure, Instant now) const {
  const std::size_t at_stake = in_flight_ + doubts_ - std::min(in_flight_ + doubts_, proven(now));
  // One lane's run of bad messages is little reason to hold back another lane.
  const bool is_excused = !follows_failure && at_stake + 1 < pauses.size();
  Duration pause =
      pause_of(pauses, at_stake - (is_excused ? std::min(at_stake, further_doubts_) : 0));
  if (presence != Presence::up) {
    const unsigned surely_down = presence == Presence::down ? 1 : 0;
    pause = std::max(pause, pause_of(pauses_while_absent, sent_against_probe_ + surely_down));
  } else if (has_returned_) {
    pause = at_stake < pauses.size() ? 0s : longest_pause_after_return;
  }
  return last_sent_ + pause;
}

void Exposure::on_sent(Presence presence, Instant now) {
  proven_ = proven(now);
  ++in_flight_;
  sent_against_probe_ += presence == Presence::up ? 0 : 1;
  has_returned_ = false;
  last_sent_ = now;
}

void Exposure::on_answer(bool is_success, Instant now) {
  if (is_success) {
    if (in_flight_ >= proven_ || now > proven_at_ + proof_lifetime) {
      proven_ = in_flight_;
      proven_at_ = now;
    }
    forgive();
  } else if (!std::exchange(has_failed_, true)) {
    proven_ = std::min(proven_, in_flight_);
  }
  --in_flight_;
}

void Exposure::on_doubt(bool follows_failure) {
  ++doubts_;
  further_doubts_ += follows_failure ? 1 : 0;
}

void Exposure::forgive() {
  has_failed_ = false;
  doubts_ = further_doubts_ = 0;
  sent_against_probe_ = 0;
}

}  // namespace rmproxy::core
