// The callers that hold a connection open for a reply.
#pragma once

#include <memory>
#include <unordered_map>

#include "proxy/core/deliveries/history.h"
#include "proxy/core/destination/inbound_sequences.h"

namespace rmproxy::core {

struct Waiting {
  ExchangeId exchange{};
  CallerDialect spoken;
  SequenceId sequence{};  // Set if the request came on one.
};

class Waiters {
 public:
  struct Needs {
    Runtime& runtime;
    Deliveries& deliveries;
    History& history;
    Outbox& outbox;
    Settlement& settlement;
    Lanes& lanes;
    InboundSequences& inbound;
  };

  explicit Waiters(const Needs& needs) : parts_(needs) {}

  // Answers from what is known of `delivery`, a request or its reply, or holds the caller until
  // the outcome or its reply_timeout.
  void serve(Waiting caller, const DeliveryPtr& delivery);
  // `reply` is null if the request was concluded without one.
  void answer(Delivery& request, Delivery* reply);

  void on_hangup(ExchangeId exchange);
  void wake_all();
  bool wake_those_of(const Endpoint& endpoint);  // False if there are none.
  bool empty() const { return by_exchange_.empty(); }

 private:
  class Waiter;

  void respond(const Waiting& caller, const Delivery& request, Delivery* reply);
  void respond_on_sequence(const Waiting& caller, const Delivery& request, Delivery* reply);
  void stop_waiting(Waiter& waiter);

  Needs parts_;
  std::unordered_map<ExchangeId, std::shared_ptr<Waiter>> by_exchange_;
  std::unordered_multimap<DeliveryId, Waiter*> by_request_;
};

}  // namespace rmproxy::core
