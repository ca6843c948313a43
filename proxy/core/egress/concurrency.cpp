#include "proxy/core/egress/concurrency.h"

#include <algorithm>
#include <utility>

namespace rmproxy::core {
namespace {

constexpr std::size_t lowest_limit = 2;
constexpr unsigned rounds_between_tries = 16;
// Less than this is the noise of clocks and schedulers, and no queue that could do harm.
constexpr Duration noise{15};

}  // namespace

void Concurrency::on_success(Instant sent_at, Instant now) {
  if (sent_at < round_began_) return;
  total_latency_ += now - sent_at;
  if (++answers_ >= limit_) end_round(total_latency_ / static_cast<Duration::rep>(answers_), now);
}

void Concurrency::on_overload(Instant sent_at, Instant now) {
  if (sent_at < round_began_) return;  // Exchanges that fail together count as one failure.
  halve();
  has_just_grown_ = false;
  start_round(now + Duration(1));
}

void Concurrency::end_round(Duration latency, Instant now) {
  const bool had_grown = std::exchange(has_just_grown_, false);
  const bool is_slower = usual_ > Duration(0) && latency > noise + usual_ * (had_grown ? 3 : 4) / 2;
  if (is_slower) {
    halve();
    rounds_of_rest_ = had_grown ? rounds_between_tries : 0;
    if (!had_grown) usual_ = latency / 2;
  } else {
    usual_ = std::max(latency, Duration(1));
    if (rounds_of_rest_ > 0) {
      --rounds_of_rest_;
    } else if (was_reached_) {
      limit_ *= 2;
      has_just_grown_ = true;
    }
  }
  start_round(now);
}

void Concurrency::halve() { limit_ = std::max(lowest_limit, limit_ / 2); }

void Concurrency::start_round(Instant now) {
  round_began_ = now;
  answers_ = 0;
  total_latency_ = {};
  was_reached_ = false;
}

}  // namespace rmproxy::core
