// Spaces out the reads of a backlog, so that thousands of actors do not fill the memory at once.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <utility>

#include "proxy/core/runtime/scheduler.h"

namespace rmproxy::core {

class PageIns final : public Actor {
 public:
  using Actor::Actor;

  bool has_room() const { return under_way_ < most_at_once; }
  void on_begun() { ++under_way_; }
  void on_ended() {
    --under_way_;
    wake_next();
  }

  void wait(Actor& actor, Instant now) {
    if (!std::exchange(actor.awaits_page_in_, true)) waiting_.push_back(actor.weak_from_this());
    wake_by(now + retry);
  }

  void wake_next() {
    while (!waiting_.empty()) {
      const std::shared_ptr<Actor> actor = waiting_.front().lock();
      waiting_.pop_front();
      if (!actor) continue;
      actor->awaits_page_in_ = false;
      return actor->wake();
    }
  }

 private:
  static constexpr std::size_t most_at_once = 64;
  static constexpr Duration retry{2000};  // In case a line has shrunk with nothing being sent.

  void advance() override {
    while (!waiting_.empty()) wake_next();
  }

  std::size_t under_way_ = 0;
  std::deque<std::weak_ptr<Actor>> waiting_;
};

}  // namespace rmproxy::core
