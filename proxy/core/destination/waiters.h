// The callers that hold a connection open for a reply.
#pragma once

#include <memory>
#include <unordered_map>

#include "proxy/core/deliveries/deliveries.h"
#include "proxy/core/runtime/outgoing.h"

namespace rmproxy::core {

struct Waiting {
  ExchangeId exchange{};
  CallerDialect spoken;
  SequenceId sequence{};  // Set if the request came on one.
};

class Waiters {
 public:
  explicit Waiters(Context& context) : context_(context) {}

  // Answers from what is known of `delivery`, a request or its reply, or holds the caller until
  // the outcome or its reply_timeout.
  void serve(Waiting caller, const DeliveryPtr& delivery);
  // `reply` is null if the request was concluded without one.
  void answer(const Delivery& request, Delivery* reply);
  bool is_awaited(DeliveryId request) const { return by_request_.contains(request); }

  void on_hangup(ExchangeId exchange);
  void wake_all();
  bool wake_those_of(const Endpoint& endpoint);  // False if there are none.
  bool empty() const { return by_exchange_.empty(); }

 private:
  class Waiter;

  void respond(const Waiting& caller, const Delivery& request, Delivery* reply);
  void respond_on_sequence(const Waiting& caller, const Delivery& request, Delivery* reply);
  void stop_waiting(Waiter& waiter);

  Context& context_;
  std::unordered_map<ExchangeId, std::shared_ptr<Waiter>> by_exchange_;
  std::unordered_multimap<DeliveryId, Waiter*> by_request_;
};

}  // namespace rmproxy::core
