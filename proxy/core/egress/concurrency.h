// How many queued messages a service is given at once.
//
// Those that it cannot work on only wait there, where a timeout or a failure puts them in doubt.
// So the limit starts low, and doubles only while answers come about as quickly as before.
#pragma once

#include <cstddef>

#include "base/time.h"

namespace rmproxy::core {

class Concurrency {
 public:
  static constexpr std::size_t first_limit = 4;

  std::size_t limit() const { return limit_; }
  Duration usual_latency() const { return usual_; }

  // A message had to wait because of the limit.
  void on_held_back() { was_reached_ = true; }
  void on_success(Instant sent_at, Instant now);
  // One that was let past the limit was answered, so those that fill it are stuck.
  void on_success_past_limit() { ++limit_; }
  // An exchange failed in a way that a queue at the service can cause.
  void on_overload(Instant sent_at, Instant now);

 private:
  void end_round(Duration latency, Instant now);
  void halve();
  void start_round(Instant now);

  std::size_t limit_ = first_limit;
  Duration usual_{};
  bool has_just_grown_ = false;
  unsigned rounds_of_rest_ = 0;

  // A round measures the exchanges that began under one limit.
  Instant round_began_{};
  std::size_t answers_ = 0;
  Duration total_latency_{};
  bool was_reached_ = false;
};

}  // namespace rmproxy::core
