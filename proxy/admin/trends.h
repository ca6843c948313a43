// The last hour of each endpoint's traffic, for rates and charts. It is kept in memory only.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "proxy/core/views.h"

namespace rmproxy::admin {

// What happened in the time up to `at`.
struct Period {
  Instant at{};
  Duration length{};
  std::uint64_t accepted = 0;
  std::uint64_t delivered = 0;
  Duration latency{};         // The sum over those delivered.
  std::uint64_t backlog = 0;  // At its end.

  double per_second(std::uint64_t count) const {
    return length.count() == 0
               ? 0
               : 1000.0 * static_cast<double>(count) / static_cast<double>(length.count());
  }
};

class Trends {
 public:
  static constexpr Duration sampling_period{2000};
  static constexpr Duration memory = std::chrono::hours(1);

  void sample(Instant now, const std::vector<core::EndpointView>& endpoints);

  // Oldest first, and no more than `count`. An empty `endpoint` means all of them together.
  std::vector<Period> periods(const std::string& endpoint, Duration span, std::size_t count) const;
  Period lately(const std::string& endpoint) const;

 private:
  struct Series {
    Period totals;  // As they were at the last sample.
    std::deque<Period> periods;

    void add(const Period& now);
  };

  std::map<std::string, Series> series_;
};

}  // namespace rmproxy::admin
