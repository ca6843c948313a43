#pragma once

#include "base/time.h"

namespace rmproxy::core {

// The run of refusals that one message has met in this process, which may be its own fault or the
// service's.
class Refusals {
 public:
  static constexpr Duration slowest_pace = std::chrono::minutes(15);

  // `last_success` is when the latest of the endpoint's messages that got through was sent.
  void add(Instant now, Duration took, Instant last_success, double max_rate);

  bool any() const { return count_ > 0; }
  // From when one more refusal means that it is no passing trouble. If the service refuses all,
  // the refusals of others stand in for its own.
  Instant lasting_from(bool refuses_all = false) const;
  bool is_lasting(Instant now, bool refuses_all = false) const;
  // Whether it was refused again and again while others got through.
  bool stands_alone() const;
  Duration pace() const { return pace_; }

 private:
  unsigned count_ = 0;
  Instant first_at_{};
  Duration pace_{};
  unsigned successes_ = 0;
  Instant success_seen_{};
  bool follows_success_ = false;
};

}  // namespace rmproxy::core
