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

#include "proxy/core/deliveries/deliveries.h"

namespace rmproxy::core {

// When a lane may hold its next trial, and how far that may go.
class TrialSchedule {
 public:
  Instant next_at() const { return next_at_; }
  std::size_t depth() const { return depth_; }
  void on_no_verdict(std::size_t passed_over, Duration pace, Instant now) {
    constexpr std::size_t deepest = 256;
    passed_in_all_ += static_cast<std::int64_t>(passed_over);
    next_at_ = now + std::min(pace * passed_in_all_, Refusals::slowest_pace);
    depth_ = std::clamp(4 * passed_over, depth_, deepest);
  }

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
