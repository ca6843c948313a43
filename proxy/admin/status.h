// The state of the whole proxy at one moment, from which /api/status and /metrics are written.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proxy/admin/problem.h"
#include "proxy/core/views.h"
#include "proxy/options/options.h"

namespace rmproxy::admin {

struct Status {
  Instant now{};
  Instant started_at{};
  std::string url;
  std::string store_failure;  // While it is set, there are no endpoints.
  std::vector<std::string> store_damage;
  std::string reload_failure;
  std::string notice_failure;
  std::optional<Problems> notified;              // Unset without a [notify] url.
  std::vector<WatchedCertificate> certificates;  // Those that have expired, or soon will.
  core::Summary core;
  std::uint64_t free_disk = 0;
  std::uint64_t commits = 0;
  std::size_t connections = 0;
  std::vector<core::EndpointView> endpoints;
};

// The states whose messages are counted.
inline constexpr std::array open_states = {
    store::State::queued,   store::State::sending,        store::State::unacknowledged,
    store::State::held,     store::State::awaiting_reply, store::State::unconfirmed,
    store::State::in_doubt, store::State::dead,           store::State::unmatched,
    store::State::waiting,  store::State::expired};

inline bool is_full(const core::EndpointView& endpoint) {
  return endpoint.settings && endpoint.backlog >= endpoint.settings->max_backlog;
}

// One word for the worst that is true of it. docs/operations.md has the remedy for each.
inline std::string_view health_of(const core::EndpointView& endpoint) {
  using store::State;
  if (!endpoint.settings) return "removed";
  if (endpoint.paused) return "paused";
  if (endpoint.stopped_lanes > 0) return "blocked";
  if (is_full(endpoint)) return "full";
  if (endpoint.failing) return "failing";
  if (endpoint.slow_since != never) return "slow";
  const std::uint64_t set_aside = endpoint.count(State::in_doubt) + endpoint.count(State::dead) +
                                  endpoint.count(State::unmatched) + endpoint.count(State::expired);
  return set_aside > 0 ? "attention" : "ok";
}

// In Prometheus's text format.
std::string metrics_of(const Status& status);

}  // namespace rmproxy::admin
