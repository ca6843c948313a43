#include "proxy/core/runtime/runtime.h"

#include "base/lookup.h"
#include "proxy/core/egress/outbox.h"
#include "proxy/core/deliveries/deliveries.h"
#include "proxy/core/deliveries/history.h"
#include "proxy/core/destination/inbound_sequences.h"
#include "proxy/core/source/lanes.h"
#include "proxy/core/egress/response_queues.h"
#include "proxy/core/pubsub/message_box.h"
#include "proxy/core/source/outbound_sequences.h"
#include "proxy/core/egress/polls.h"
#include "proxy/core/egress/target.h"
#include "proxy/core/destination/waiters.h"

namespace rmproxy::core {

Context::Context(Shell& shell, Settings settings, const store::Snapshot& snapshot)
    : shell(shell),
      targets(std::make_unique<Targets>(*this)),
      deliveries(std::make_unique<Deliveries>(*this)),
      journal(snapshot.epoch),
      ids(shell, journal, snapshot.facts),
      history(std::make_shared<History>(*this, snapshot.queues)),
      lanes(std::make_unique<Lanes>(*this)),
      inbound(std::make_unique<InboundSequences>(*this)),
      outbound(std::make_unique<OutboundSequences>(*this)),
      waiters(std::make_unique<Waiters>(*this)),
      polls(std::make_unique<Polls>(*this)),
      mailboxes(std::make_unique<ResponseQueues>(*this)),
      box(std::make_unique<MessageBox>(*this)),
      courier(std::make_unique<Outbox>(*this)) {
  configure(std::move(settings));
}

Context::~Context() { scheduler.clear(); }

Endpoint& Context::endpoint(std::string_view name) {
  if (Endpoint* known = pointer_in(endpoints_by_name, name)) return *known;
  const std::string key(name);
  const std::string via = "rmproxy-" + ids.pseudonym("via " + key).substr(0, 10);
  Endpoint& made = endpoints.try_emplace(key, key, via).first->second;
  endpoints_by_name.emplace(made.name(), &made);
  return made;
}

void Context::configure(Settings new_settings) {
  settings = std::move(new_settings);
  for (auto& [name, known] : endpoints) known.configure(nullptr);
  for (const auto& configured : settings.endpoints) {
    Endpoint& known = endpoint(configured->name);
    known.configure(configured);
    known.shown_name = settings.aliases.shown(configured->name);
  }
  targets->configure();
}

}  // namespace rmproxy::core
