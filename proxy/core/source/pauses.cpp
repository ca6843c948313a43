#include "proxy/core/source/pauses.h"

#include "base/log.h"

namespace rmproxy::core {
namespace {

std::string stored_pause_of(const Endpoint& endpoint) {
  if (endpoint.pause_ends == never) return "yes";
  return std::to_string(endpoint.pause_ends.time_since_epoch().count());
}

}  // namespace

void Pauses::pause(Endpoint& endpoint, Instant until) {
  endpoint.paused = true;
  endpoint.pause_ends = until;
  runtime_.batcher.write(store::Fact{endpoint.paused_fact(), stored_pause_of(endpoint)});
  wake_by(until);
}

void Pauses::resume(Endpoint& endpoint) {
  endpoint.paused = false;
  endpoint.pause_ends = never;
  endpoint.last_headway = runtime_.now();
  runtime_.batcher.write(store::Erase<store::Fact>{endpoint.paused_fact()});
  stop_waiting(endpoint);
}

void Pauses::stop_waiting(Endpoint& endpoint) {
  endpoint.next_sequence_at = endpoint.next_trial_at = {};
  for (const auto& [id, lane] : lanes_.all()) {
    if (&lane->endpoint() == &endpoint) lane->retry_now();
  }
  for (const auto& [id, sequence] : outbound_.all()) {
    if (&sequence->endpoint() == &endpoint) sequence->retry_now();
  }
  polls_.wake_all();
}

void Pauses::restore(const Facts& facts) {
  for (auto& [name, endpoint] : runtime_.endpoints) {
    const auto fact = facts.find(endpoint.paused_fact());
    endpoint.paused = fact != facts.end();
    const auto end = endpoint.paused ? parse_integer<std::int64_t>(fact->second) : std::nullopt;
    endpoint.pause_ends = end ? Instant(Duration(*end)) : never;
    wake_by(endpoint.pause_ends);
  }
}

void Pauses::write_to(Facts& facts) const {
  for (const auto& [name, endpoint] : runtime_.endpoints) {
    facts.erase(endpoint.paused_fact());
    if (endpoint.paused) facts.emplace(endpoint.paused_fact(), stored_pause_of(endpoint));
  }
}

void Pauses::advance() {
  for (auto& [name, endpoint] : runtime_.endpoints) {
    if (runtime_.now() < endpoint.pause_ends) {
      wake_by(endpoint.pause_ends);
    } else {
      log::info({.endpoint = name}, "its pause has ended");
      resume(endpoint);
    }
  }
}

}  // namespace rmproxy::core
