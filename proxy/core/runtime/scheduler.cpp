#include "proxy/core/runtime/scheduler.h"

#include <algorithm>
#include <utility>

namespace rmproxy::core {

void Scheduler::run(Instant now) {
  while (next_deadline() <= now) {
    Actor* actor = timers_.begin()->second;
    actor->cancel_timer();
    actor->wake();
  }
  while (!ready_.empty()) {
    const std::shared_ptr<Actor> actor = std::move(ready_.front());
    ready_.pop_front();
    actor->ready_ = false;
    actor->advance();
  }
}

void Actor::wake() {
  if (!std::exchange(ready_, true)) scheduler_.ready_.push_back(shared_from_this());
}

void Actor::wake_by(Instant time) {
  time =
      std::max(time, Instant{});  // "At once" may be given as a time that overflows a subtraction.
  if (time == never || (timer_ != scheduler_.timers_.end() && timer_->first <= time)) return;
  cancel_timer();
  timer_ = scheduler_.timers_.emplace(time, this);
}

void Actor::cancel_timer() {
  if (timer_ == scheduler_.timers_.end()) return;
  scheduler_.timers_.erase(timer_);
  timer_ = scheduler_.timers_.end();
}

}  // namespace rmproxy::core
