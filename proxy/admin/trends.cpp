#include "proxy/admin/trends.h"

#include <algorithm>

namespace rmproxy::admin {
namespace {

constexpr Duration rate_span{10'000};

void add_counts(Period& sum, const Period& part) {
  sum.accepted += part.accepted;
  sum.delivered += part.delivered;
  sum.latency += part.latency;
}

}  // namespace

void Trends::Series::add(const Period& now) {
  // Counters start again when the store is reopened.
  const bool continues = totals.at != Instant{} && now.accepted >= totals.accepted &&
                         now.delivered >= totals.delivered;
  if (continues) {
    periods.push_back({now.at, now.at - totals.at, now.accepted - totals.accepted,
                       now.delivered - totals.delivered, now.latency - totals.latency,
                       now.backlog});
  }
  totals = now;
  if (std::ssize(periods) > memory / sampling_period) periods.pop_front();
}

void Trends::sample(Instant now, const std::vector<core::EndpointView>& endpoints) {
  Period all{.at = now};
  for (const core::EndpointView& endpoint : endpoints) {
    const Period totals{.at = now,
                        .accepted = endpoint.totals.accepted,
                        .delivered = endpoint.totals.delivered,
                        .latency = endpoint.latencies.sum,
                        .backlog = endpoint.backlog};
    series_[endpoint.name].add(totals);
    add_counts(all, totals);
    all.accepted -= endpoint.totals.routed;  // Those were counted where they were published.
    all.backlog += totals.backlog;
  }
  series_[""].add(all);
  std::erase_if(series_, [now](const auto& entry) { return entry.second.totals.at != now; });
}

std::vector<Period> Trends::periods(const std::string& endpoint, Duration span,
                                    std::size_t count) const {
  const auto found = series_.find(endpoint);
  if (found == series_.end()) return {};
  const std::deque<Period>& samples = found->second.periods;
  const std::size_t wanted = std::min<std::size_t>(samples.size(), span / sampling_period);
  const std::size_t per_period = (wanted + count - 1) / count;

  std::vector<Period> merged;
  for (std::size_t age = 0; age < wanted; ++age) {
    const Period& sample = samples[samples.size() - 1 - age];
    if (age % per_period == 0) merged.push_back({.at = sample.at, .backlog = sample.backlog});
    add_counts(merged.back(), sample);
    merged.back().length += sample.length;
  }
  std::ranges::reverse(merged);
  return merged;
}

Period Trends::lately(const std::string& endpoint) const {
  const std::vector<Period> last = periods(endpoint, rate_span, 1);
  return last.empty() ? Period{} : last.front();
}

}  // namespace rmproxy::admin
