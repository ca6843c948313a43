// Decides when a batch is worth a sync.
//
// A sync costs as much processor time as several messages. Each response and transmission that a
// commit lets out tends to bring one event back, so a busy proxy waits for those, briefly. An idle
// one expects none, and commits at once.
#pragma once

#include <cstddef>

#include "base/time.h"

namespace rmproxy::engine {

class CommitPace {
 public:
  static constexpr Duration longest_wait{1};

  void on_output() { ++released_; }
  void on_event() {
    ++gathered_;
    if (expected_ > 0) --expected_;
  }
  void on_sealed() { gathered_ = 0; }
  void before_release() { released_ = 0; }
  void after_release() { expected_ = released_ >= busy ? released_ : 0; }
  void on_waited() { expected_ = 0; }

  // Worth a sync even while there is other work to do.
  bool is_full() const { return gathered_ >= full; }
  bool should_wait() const { return expected_ > 0 && !is_full(); }

 private:
  static constexpr std::size_t busy = 4;
  // Under load, one batch gathers while another is synced.
  static constexpr std::size_t full = 128;

  std::size_t gathered_ = 0;
  std::size_t released_ = 0;
  std::size_t expected_ = 0;
};

}  // namespace rmproxy::engine
