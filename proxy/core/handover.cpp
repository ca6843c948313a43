#include "proxy/core/handover.h"

#include "proxy/core/recovery.h"

namespace rmproxy::core {

void Handover::take_over(Settings settings, store::Snapshot snapshot) {
  // Of the endpoints that it has, the core knows better than the snapshot.
  parts_.pauses->write_to(snapshot.facts);
  parts_.runtime.ids.continue_from(snapshot.facts);
  parts_.history->add(snapshot);
  parts_.configure(std::move(settings));
  recover(parts_, std::move(snapshot));
}

bool Handover::wind_down(std::string_view name) {
  Endpoint& endpoint = parts_.runtime.endpoint(name);
  endpoint.leaving = true;
  return !parts_.waiters.wake_those_of(endpoint) && parts_.outbox.is_idle(endpoint) &&
         endpoint.count(State::sending) == 0;
}

void Handover::call_off() {
  for (auto& [name, endpoint] : parts_.runtime.endpoints) endpoint.leaving = false;
}

bool Handover::forget(std::string_view name) {
  const Endpoint& endpoint = parts_.runtime.endpoint(name);
  parts_.response_queues.forget(endpoint);
  parts_.polls.forget(endpoint);
  parts_.box.forget(endpoint);
  parts_.outbound.forget(endpoint);
  parts_.inbound.forget(endpoint);
  parts_.lanes.forget(endpoint);
  if (parts_.deliveries.has_any_in_memory(endpoint)) return false;

  parts_.history->forget(endpoint);
  std::erase_if(parts_.runtime.settings.endpoints,
                [&](const auto& each) { return each->name == name; });
  parts_.runtime.endpoints.erase(parts_.runtime.endpoints.find(name));
  return true;
}

void Handover::subtract(const std::map<QueueId, store::QueueTotals>& resting) {
  parts_.history->subtract(resting);
}

}  // namespace rmproxy::core
