// Tells a bad message from a failing service, when the answer fits both.
//
// Only another message can tell them apart. If other lanes get theirs through meanwhile, this one
// is bad. Otherwise its lane holds a trial: it passes over the message, and over any behind it that
// are refused too, until one gets through. Those passed over are then bad, and in any case could
// not be sent in order. If none gets through, the service is failing and all keep their places.
//
// An outage that ends in the midst of a trial looks like bad messages, so trials are short and
// grow rare.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/time.h"
#include "store/records.h"

namespace rmproxy::core {

class Delivery;

// The run of such refusals that one message has met in this process.
class Refusals {
 public:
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

// When a lane may hold its next trial, and how far that may go.
class TrialSchedule {
 public:
  Instant next_at() const { return next_at_; }
  std::size_t depth() const { return depth_; }
  void on_no_verdict(std::size_t passed_over, Duration pace, Instant now);

 private:
  Instant next_at_{};
  std::size_t depth_ = 4;
  std::int64_t passed_in_all_ = 0;
};

struct Trial {
  std::vector<std::shared_ptr<Delivery>> suspects;
  std::vector<std::int64_t> ended_lanes;  // Of a caller's earlier sequences, by when they ended.
  store::QueueId first_lane{};
  std::int64_t first_position = 0;
  std::size_t depth = 0;
  Instant deadline{};  // For the next message to be on its way.
  bool is_overtaken = false;
};

}  // namespace rmproxy::core
