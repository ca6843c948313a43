#include "proxy/core/destination/waiters.h"

#include <algorithm>

#include "proxy/core/destination/notices.h"

namespace rmproxy::core {

class Waiters::Waiter final : public Actor {
 public:
  Waiter(Waiters& all, Waiting caller, DeliveryPtr request)
      : Actor(all.parts_.runtime.scheduler),
        caller(std::move(caller)),
        request(std::move(request)),
        all_(all),
        deadline_(all.parts_.runtime.now() + this->request->entrance().settings().reply_timeout) {}

  const Waiting caller;
  const DeliveryPtr request;

 private:
  bool is_in_flight() const {
    // One that is being sent may be waiting for a probe.
    if (request->state() == State::sending) return !all_.parts_.outbox.is_idle();
    return request->state() == State::unacknowledged &&
           !all_.parts_.outbox.is_idle(request->endpoint());
  }

  void advance() override {
    if (!all_.by_exchange_.contains(caller.exchange)) return;
    const bool is_ending = all_.parts_.runtime.stopping || request->endpoint().leaving;
    if (all_.parts_.runtime.now() >= deadline_ || (is_ending && !is_in_flight())) {
      all_.stop_waiting(*this);
    } else {
      wake_by(deadline_);
    }
  }

  Waiters& all_;
  Instant deadline_;
};

void Waiters::serve(Waiting caller, const DeliveryPtr& delivery) {
  const bool is_reply = delivery->origin.kind == Kind::reply;
  const DeliveryId reply = is_reply ? delivery->id() : delivery->progress.reply;
  if (!is_reply && !is_concluded(delivery->state())) {
    const auto waiter = std::make_shared<Waiter>(*this, std::move(caller), delivery);
    by_exchange_.emplace(waiter->caller.exchange, waiter);
    by_request_.emplace(delivery->id(), waiter.get());
    delivery->is_awaited = true;
    parts_.runtime.shell.watch(waiter->caller.exchange);
    waiter->wake();
    if (Lane* lane = parts_.lanes.find(delivery->progress.queue)) lane->note_waiting_caller();
  } else if (reply == DeliveryId{}) {
    respond(caller, *delivery, nullptr);
  } else {
    parts_.deliveries.with(reply, Deliveries::Need::message,
                           [this, caller = std::move(caller), delivery](const DeliveryPtr& found) {
                             respond(caller, *delivery,
                                     found && found->message() ? found.get() : nullptr);
                             if (found && found->state() == State::unconfirmed)
                               found->set_message(nullptr);
                           });
  }
}

void Waiters::answer(Delivery& request, Delivery* reply) {
  const auto [first, last] = by_request_.equal_range(request.id());
  for (auto entry = first; entry != last; ++entry) {
    respond(entry->second->caller, request, reply);
    by_exchange_.erase(ExchangeId{entry->second->caller.exchange});
  }
  by_request_.erase(first, last);
  request.is_awaited = false;
}

void Waiters::respond(const Waiting& caller, const Delivery& request, Delivery* reply) {
  if (caller.sequence != SequenceId{}) {
    respond_on_sequence(caller, request, reply);
  } else if (reply == nullptr) {
    parts_.outbox.respond(caller.exchange,
                          notice_about(parts_.runtime.settings, caller.spoken, request));
  } else if (soap::is_anonymous(reply->origin.reply_address)) {
    parts_.history.on_collected(*reply);
    parts_.outbox.respond(caller.exchange, response_in(caller.spoken, reply->message()));
  } else {
    parts_.outbox.respond(caller.exchange, receipt());  // The fault went to its FaultTo.
  }
}

void Waiters::respond_on_sequence(const Waiting& caller, const Delivery& request, Delivery* reply) {
  InboundSequence* sequence = parts_.inbound.find(caller.sequence);
  if (sequence != nullptr) sequence->hear();  // Its caller has been waiting for us.
  const bool is_unfinished = request.is_request() && !is_concluded(request.state());
  // An acknowledgement alone would tell the caller that there is no reply.
  if (sequence == nullptr || is_unfinished) {
    parts_.outbox.respond(caller.exchange, receipt());
    return;
  }
  if (reply == nullptr || !soap::is_anonymous(reply->origin.reply_address)) {
    sequence->acknowledge(caller.exchange, caller.spoken.dialect, false);
    return;
  }
  if (reply->progress.attempts++ == 0) parts_.deliveries.touch(*reply);
  Outgoing outgoing = stored_message(caller.spoken.dialect, reply->message());
  outgoing.message_id = message_id_of(*reply);
  if (reply->progress.outbound_number != 0) {
    outgoing.content.sequence = {sequence->record().offered, reply->progress.outbound_number};
  }
  outgoing.content.acknowledgements.push_back(sequence->acknowledgement());
  parts_.outbox.respond(caller.exchange, std::move(outgoing));
}

void Waiters::stop_waiting(Waiter& waiter) {
  const std::shared_ptr<Waiter> leaving = by_exchange_.extract(waiter.caller.exchange).mapped();
  Delivery& request = *waiter.request;
  const auto [first, last] = by_request_.equal_range(request.id());
  by_request_.erase(
      std::find_if(first, last, [&](const auto& entry) { return entry.second == &waiter; }));

  request.is_awaited = by_request_.contains(request.id());
  const bool withdrawn = !request.is_awaited && parts_.settlement.try_to_withdraw(request);
  if (!withdrawn && waiter.caller.sequence == SequenceId{}) {
    request.progress.kept = true;  // Its fault holds a ticket.
    parts_.deliveries.touch(request);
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
