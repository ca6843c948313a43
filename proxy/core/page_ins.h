// Spaces out the lanes' reads of their backlog, so that thousands do not fill the memory at once.
#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <set>

#include "proxy/core/scheduler.h"

namespace rmproxy::core {

class PageIns {
 public:
  bool has_room() const { return under_way_ < most_at_once; }
  void on_begun() { ++under_way_; }
  void on_ended() {
    --under_way_;
    wake_next();
  }

  void wait(Actor& lane) {
    if (members_.insert(lane.weak_from_this()).second) waiting_.push_back(lane.weak_from_this());
  }

  void wake_next() {
    while (!waiting_.empty()) {
      const std::shared_ptr<Actor> lane = waiting_.front().lock();
      members_.erase(waiting_.front());
      waiting_.pop_front();
      if (lane) return lane->wake();
    }
  }

 private:
  static constexpr std::size_t most_at_once = 64;

  std::size_t under_way_ = 0;
  std::deque<std::weak_ptr<Actor>> waiting_;
  std::set<std::weak_ptr<Actor>, std::owner_less<>> members_;
};

}  // namespace rmproxy::core
