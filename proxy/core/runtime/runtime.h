// What the parts of the core share, and how they find each other.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "proxy/core/runtime/endpoint.h"
#include "proxy/core/runtime/identifiers.h"
#include "proxy/core/runtime/batcher.h"
#include "proxy/core/runtime/scheduler.h"
#include "proxy/core/runtime/settings.h"
#include "proxy/core/runtime/shell.h"

namespace rmproxy::core {

class Outbox;
class Deliveries;
class History;
class InboundSequences;
class Lanes;
class ResponseQueues;
class MessageBox;
class OutboundSequences;
class Polls;
class Targets;
class Waiters;

struct Context {
  Context(Shell& shell, Settings settings, const store::Snapshot& snapshot);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  Instant now() const { return shell.now(); }
  // Made on first use, as the store may name one that the configuration does not.
  Endpoint& endpoint(std::string_view name);
  void configure(Settings new_settings);

  Shell& shell;
  Settings settings;
  bool stopping = false;
  bool disk_is_low = false;

  // Each of these outlives those below it, which may hold what it made.
  Scheduler scheduler;
  std::map<std::string, Endpoint, std::less<>> endpoints;
  std::unordered_map<std::string_view, Endpoint*> endpoints_by_name;  // Quicker, but in no order.
  std::unique_ptr<Targets> targets;
  std::unique_ptr<Deliveries> deliveries;
  Batcher journal;
  Identifiers ids;
  std::shared_ptr<History> history;
  std::unique_ptr<Lanes> lanes;
  std::unique_ptr<InboundSequences> inbound;
  std::unique_ptr<OutboundSequences> outbound;
  std::unique_ptr<Waiters> waiters;
  std::unique_ptr<Polls> polls;
  std::unique_ptr<ResponseQueues> mailboxes;
  std::unique_ptr<MessageBox> box;
  std::unique_ptr<Outbox> courier;
};

}  // namespace rmproxy::core
