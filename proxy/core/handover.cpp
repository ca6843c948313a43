#include "proxy/core/handover.h"

#include "proxy/core/egress/outbox.h"
#include "proxy/core/destination/inbound_sequences.h"
#include "proxy/core/source/lanes.h"
#include "proxy/core/egress/response_queues.h"
#include "proxy/core/pubsub/message_box.h"
#include "proxy/core/source/outbound_sequences.h"
#include "proxy/core/egress/polls.h"
#include "proxy/core/destination/waiters.h"

namespace rmproxy::core {

bool wind_down(Context& context, std::string_view name) {
  Endpoint& endpoint = context.endpoint(name);
  endpoint.leaving = true;
  return !context.waiters->wake_those_of(endpoint) && context.courier->is_idle(endpoint) &&
         endpoint.count(State::sending) == 0;
}

void call_off_handover(Context& context) {
  for (auto& [name, endpoint] : context.endpoints) endpoint.leaving = false;
}

bool forget_endpoint(Context& context, std::string_view name) {
  const Endpoint& endpoint = context.endpoint(name);
  context.mailboxes->forget(endpoint);
  context.polls->forget(endpoint);
  context.box->forget(endpoint);
  context.outbound->forget(endpoint);
  context.inbound->forget(endpoint);
  context.lanes->forget(endpoint);
  if (context.deliveries->has_any_in_memory(endpoint)) return false;

  std::erase_if(context.settings.endpoints, [&](const auto& each) { return each->name == name; });
  context.endpoints_by_name.erase(name);
  context.endpoints.erase(context.endpoints.find(name));
  return true;
}

}  // namespace rmproxy::core
