#include "proxy/core/destination/waiters.h"

#include <algorithm>

#include "proxy/core/egress/outbox.h"
#include "proxy/core/deliveries/history.h"
#include "proxy/core/destination/inbound_sequences.h"
#include "proxy/core/source/lanes.h"
#include "proxy/core/destination/replies.h"
#include "proxy/core/source/settlement.h"

namespace rmproxy::core {

class Waiters::Waiter final : public Actor {
 public:
  Waiter(Context& context, Waiting caller, DeliveryPtr request)
      : Actor(context.scheduler),
        caller(std::move(caller)),
        request(std::move(request)),
        context_(context),
        deadline_(context.now() + this->request->entrance().settings().reply_timeout) {}

  const Waiting caller;
  const DeliveryPtr request;

 private:
  bool is_in_flight() const {
    // One that is being sent may be waiting for a probe.
    if (request->state() == State::sending) return !context_.courier->is_idle();
    return request->state() == State::unacknowledged &&
           !context_.courier->is_idle(request->endpoint());
  }

  void advance() override {
    if (!context_.waiters->by_exchange_.contains(caller.exchange)) return;
    const bool is_ending = context_.stopping || request->endpoint().leaving;
    if (context_.now() >= deadline_ || (is_ending && !is_in_flight())) {
      context_.waiters->stop_waiting(*this);
    } else {
      wake_by(deadline_);
    }
  }

  Context& context_;
  Instant deadline_;
};

void Waiters::serve(Waiting caller, const DeliveryPtr& delivery) {
  const bool is_reply = delivery->origin.kind == Kind::reply;
  const DeliveryId reply = is_reply ? delivery->id() : delivery->progress.reply;
  if (!is_reply && !is_concluded(delivery->state())) {
    const auto waiter = std::make_shared<Waiter>(context_, std::move(caller), delivery);
    by_exchange_.emplace(waiter->caller.exchange, waiter);
    by_request_.emplace(delivery->id(), waiter.get());
    context_.shell.watch(waiter->caller.exchange);
    waiter->wake();
    if (Lane* lane = context_.lanes->find(delivery->progress.queue)) lane->note_waiting_caller();
  } else if (reply == DeliveryId{}) {
    respond(caller, *delivery, nullptr);
  } else {
    context_.deliveries->with(
        reply, Deliveries::Need::message,
        [this, caller = std::move(caller), delivery](const DeliveryPtr& found) {
          respond(caller, *delivery, found && found->message() ? found.get() : nullptr);
          if (found && found->state() == State::unconfirmed) found->set_message(nullptr);
        });
  }
}

void Waiters::answer(const Delivery& request, Delivery* reply) {
  const auto [first, last] = by_request_.equal_range(request.id());
  for (auto entry = first; entry != last; ++entry) {
    respond(entry->second->caller, request, reply);
    by_exchange_.erase(ExchangeId{entry->second->caller.exchange});
  }
  by_request_.erase(first, last);
}

void Waiters::respond(const Waiting& caller, const Delivery& request, Delivery* reply) {
  if (caller.sequence != SequenceId{}) {
    respond_on_sequence(caller, request, reply);
  } else if (reply == nullptr) {
    context_.courier->respond(caller.exchange, plain_response(context_, caller.spoken, request));
  } else if (soap::is_anonymous(reply->origin.reply_address)) {
    context_.history->on_collected(*reply);
    context_.courier->respond(caller.exchange, plain_response(caller.spoken, *reply->message()));
  } else {
    context_.courier->respond(caller.exchange, accepted());  // The fault went to its FaultTo.
  }
}

void Waiters::respond_on_sequence(const Waiting& caller, const Delivery& request, Delivery* reply) {
  InboundSequence* sequence = context_.inbound->find(caller.sequence);
  if (sequence != nullptr) sequence->hear();  // Its caller has been waiting for us.
  const bool is_unfinished = request.is_request() && !is_concluded(request.state());
  // An acknowledgement alone would tell the caller that there is no reply.
  if (sequence == nullptr || is_unfinished) {
    context_.courier->respond(caller.exchange, accepted());
    return;
  }
  if (reply == nullptr || !soap::is_anonymous(reply->origin.reply_address)) {
    sequence->acknowledge(caller.exchange, caller.spoken.dialect, false);
    return;
  }
  if (reply->progress.attempts++ == 0) context_.deliveries->touch(*reply);
  Outgoing outgoing = application_message(caller.spoken.dialect, *reply->message());
  outgoing.message_id = message_id_of(*reply);
  if (reply->progress.outbound_number != 0) {
    outgoing.content.sequence = {sequence->record().offered, reply->progress.outbound_number};
  }
  outgoing.content.acknowledgements.push_back(sequence->acknowledgement());
  // Under any other status, RM clients take a fault for a failure of the transport.
  if (outgoing.status >= 400) outgoing.status = 500;
  context_.courier->respond(caller.exchange, std::move(outgoing));
}

void Waiters::stop_waiting(Waiter& waiter) {
  const std::shared_ptr<Waiter> leaving = by_exchange_.extract(waiter.caller.exchange).mapped();
  Delivery& request = *waiter.request;
  const auto [first, last] = by_request_.equal_range(request.id());
  by_request_.erase(
      std::find_if(first, last, [&](const auto& entry) { return entry.second == &waiter; }));

  const bool withdrawn = !is_awaited(request.id()) && try_to_withdraw(context_, request);
  if (!withdrawn && waiter.caller.sequence == SequenceId{}) {
    request.progress.kept = true;  // Its fault holds a ticket.
    context_.deliveries->touch(request);
  }
  respond(waiter.caller, request, nullptr);
}

void Waiters::on_hangup(ExchangeId exchange) {
  if (const auto found = by_exchange_.find(exchange); found != by_exchange_.end()) {
    stop_waiting(*found->second);
  }
}

void Waiters::wake_all() {
  for (const auto& [exchange, waiter] : by_exchange_) waiter->wake();
}

bool Waiters::wake_those_of(const Endpoint& endpoint) {
  bool has_any = false;
  for (const auto& [exchange, waiter] : by_exchange_) {
    if (&waiter->request->endpoint() != &endpoint) continue;
    waiter->wake();
    has_any = true;
  }
  return has_any;
}

}  // namespace rmproxy::core
