// The core's face toward operators.
//
// Promise: each action is logged and audited, and is reported only once it is durable. Nothing is
//          deleted: a discarded message can be restored for a day.
#pragma once

#include "proxy/core/actions.h"
#include "proxy/core/runtime/incoming_messages.h"
#include "proxy/core/views.h"

namespace rmproxy::core {

struct Parts;

class Console {
 public:
  explicit Console(Parts& parts, std::string operator_name = {})
      : parts_(parts), operator_(std::move(operator_name)) {}
  // Whose actions the audit trail will say they are.
  Console used_by(std::string operator_name) const {
    return Console(parts_, std::move(operator_name));
  }

  Summary summary() const;
  const Endpoint* endpoint(const std::string& stored_name) const;  // Null if there is none.
  std::vector<EndpointView> view_endpoints(Depth depth) const;
  // In order of id.
  std::vector<SequenceView> view_sequences(const SequenceFilter& filter, store::SequenceId after,
                                           std::size_t limit) const;
  RoutingView view_routing(const std::string& after, std::size_t limit) const;
  // One step of a search; `scan.filter.value` may also be any identifier that the proxy knows.
  // Whether each really has the value is left to the caller, as that takes time.
  void find_messages(store::Scan scan, std::function<void(Candidates)> use) const;
  // Those of them that still exist.
  void find_messages(std::vector<store::DeliveryId> ids, std::function<void(Candidates)> use) const;
  void view_message(store::DeliveryId id,
                    std::function<void(std::optional<MessageView>)> use) const;
  // Why messages wait for an operator, the commonest cause first. Only the oldest are counted.
  void view_causes(std::function<void(std::vector<store::CauseCount>)> use) const;

  void act_on(store::DeliveryId id, MessageAction action, Report report) const;
  // `until` is the end of a pause.
  void act_on(const std::string& name, EndpointAction action, Instant until, Report report) const;
  void act_on(store::SequenceId id, SequenceAction action, Report report) const;
  void advance_sweep(Sweep sweep, std::function<void(Sweep)> report) const;  // By a small step.
  // Queues `message` as a new one in the name of the old, which is discarded unless it was
  // delivered.
  void resend(store::DeliveryId id, store::Message message, Evidence evidence, Report report) const;
  // For the audit trail: what the operator does outside the core, or to a message by reading it.
  void note(std::string_view deed, const store::Delivery* delivery = nullptr) const;

 private:
  Parts& parts_;
  std::string operator_;
};

}  // namespace rmproxy::core
