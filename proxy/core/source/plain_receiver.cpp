#include "proxy/core/source/plain_receiver.h"

#include "proxy/core/runtime/passed_headers.h"
#include "proxy/core/source/ladder.h"
#include "proxy/core/source/security_context.h"

namespace rmproxy::core {
namespace {

// With the message's credentials and cookies, so that a gateway lets it go the same way.
void probe(Lane& lane, const Delivery& like, std::function<void(bool is_down)> use = {}) {
  Transmission request{.endpoint = like.endpoint().shared_settings()};
  if (like.origin.kind == Kind::reply) {
    request.message.to.address = like.origin.reply_address;
    request.caller = like.origin.caller;
  } else {
    request.message.headers = sequence_headers(like.message()->http_headers);
  }
  lane.service()->ask_whether_down(
      {std::move(request), lane.endpoint().policy().base_retransmission_interval}, std::move(use));
}

// One that is set aside in doubt is out of the order anyway, so it convicts no other.
bool sets_doubts_aside(const Endpoint& endpoint) {
  return endpoint.is_configured() && endpoint.settings().remedy_for_doubt() == InDoubt::set_aside;
}

}  // namespace

Outgoing PlainReceiver::compose(const Delivery& delivery) {
  if (delivery.origin.kind == Kind::reply) {
    return delivery.as_outgoing(dialect_spoken_by(delivery.origin).dialect);
  }
  Endpoint& endpoint = delivery.endpoint();
  const store::Message& message = *delivery.message();
  const Policy& policy = endpoint.policy();
  const rm::Dialect dialect{.soap = policy.soap.value_or(soap::Version{message.format}),
                            .addressing = policy.addressing};
  Outgoing outgoing = delivery.as_outgoing(dialect);
  outgoing.context = context_of_plain_hop(endpoint, delivery.origin.caller);
  if (const Operation* operation = endpoint.operation_for(message.action)) {
    outgoing.soap_action = operation->soap_action;
  } else if (!delivery.origin.source.empty() &&
             !find_header(message.http_headers, no_action_header).empty()) {
    outgoing.soap_action = "";
  }
  // A service that knows Addressing would refuse a MessageID that comes with no Action.
  outgoing.addressed = !message.action.empty();
  if (delivery.is_request()) {
    outgoing.reply_to = polls_.return_address(
        endpoint, policy.reply_address, delivery.origin.caller, dialect, message.http_headers);
  }
  return outgoing;
}

bool PlainReceiver::take(Lane& lane, const DeliveryPtr& delivery) {
  if (!lane.may_send_another()) return false;
  Turn turn;
  if (Service* service = lane.service()) {
    const Errand errand = lane.errand_for(*delivery);
    if (!service->has_turn(lane, errand)) return false;
    turn = service->begin(lane.endpoint(), errand, true);
  }
  lane.activate(delivery);
  if (!sets_doubts_aside(lane.endpoint())) lane.mark_suspects();

  Dispatch dispatch{.message = compose(*delivery),
                    .timeout = patience_for(*delivery),
                    .on_answer = [this, lane = share(&lane), delivery, turn,
                                  target = lane.endpoint().settings().target](Answer&& answer) {
                      turn.end(answer);
                      on_answer(*lane, *delivery, std::move(answer), turn, target.get());
                    }};
  dispatch.message.cookies = lane.record().cookies;
  const auto begin = [this, delivery] {
    if (delivery->state() != State::queued) return false;
    deliveries_.begin_attempt(*delivery, State::sending);
    return true;
  };
  if (soap::kind_of(lane.record().address) == soap::AddressKind::mailbox) {
    dispatch.on_departure = begin;
  } else {
    begin();
  }
  outbox_.send(lane.endpoint(), lane.record().caller, std::move(dispatch));
  return !lane.is_backing_off();
}

void PlainReceiver::on_answer(Lane& lane, Delivery& delivery, Answer&& answer, const Turn& turn,
                              const Url* target) {
  // Its reply may have overtaken this answer, or an operator may have discarded it.
  const store::Progress& progress = delivery.progress;
  if (progress.queue != lane.id() || !lane.active().contains(progress.position)) return;
  const Outcome& outcome = answer.outcome;
  lane.note_answer(delivery, answer);
  deliveries_.note_fault_detail(delivery, answer);
  switch (consequence_of(outcome, answer.has_come() && delivery.is_request())) {
    case Consequence::tell_caller:
      // A fault is the application's answer; anything else that is no success is a failure.
      if (!outcome.is_taken() && !outcome.is_refusal()) {
        lane.endpoint().note_error(runtime_.now(), {}, outcome.cause);
      }
      return settlement_.conclude_answered(delivery, std::move(answer), {.target = target});
    case Consequence::taken:
      return settlement_.conclude_taken(delivery,
                                        {.target = target, .status = answer.passed.status});
    case Consequence::give_up:
      return settlement_.give_up(delivery, outcome.cause);
    case Consequence::weigh:
      return lane.on_refusal(delivery, answer);
    case Consequence::unclear:
      return on_unclear(lane, delivery, outcome, turn);
    case Consequence::send_again:
      if (answer.has_come() || lane.service() == nullptr) {
        lane.back_off(outcome);
      } else {
        lane.endpoint().note_error(runtime_.now(), {}, outcome.cause);
        // Probes find out when it is back, since a crash would leave a message that tried in doubt.
        if (lane.errand_for(delivery) != Errand::call) probe(lane, delivery);
      }
      retry_later(lane, delivery, outcome.cause);
  }
}

void PlainReceiver::on_unclear(Lane& lane, Delivery& delivery, const Outcome& outcome,
                               const Turn& turn) {
  lane.endpoint().note_error(runtime_.now(), {}, outcome.cause);
  // After a reload, the probe would go to another service.
  if (lane.service() == nullptr || lane.service() != turn.service.get()) {
    return on_probed(lane, delivery, outcome, false, turn);
  }
  if (outcome.check != Outcome::Check::probe) {
    probe(lane, delivery);
    return on_doubt(lane, delivery, outcome.cause, turn);
  }
  // The service keeps this, so it must not keep the service.
  probe(lane, delivery,
        [this, weak = std::weak_ptr(share(&lane)), position = delivery.progress.position, outcome,
         turn = Turn{.errand = turn.errand, .was_thought_up = turn.was_thought_up}](bool is_down) {
          const std::shared_ptr<Lane> asker = weak.lock();
          if (!asker || !asker->active().contains(position)) return;
          const DeliveryPtr unclear = asker->active().at(position);
          on_probed(*asker, *unclear, outcome, is_down, turn);
        });
}

void PlainReceiver::on_probed(Lane& lane, Delivery& delivery, const Outcome& outcome, bool is_down,
                              const Turn& turn) {
  const bool may_have_run = outcome.kind == Outcome::Kind::in_doubt;
  if (!may_have_run && !is_down) {  // The service itself said "not now".
    lane.back_off(outcome);
    return retry_later(lane, delivery, outcome.cause);
  }
  const Endpoint& endpoint = lane.endpoint();
  const bool may_repeat =
      endpoint.is_configured() && endpoint.settings().remedy_for_doubt() != InDoubt::hold;
  // One that takes the service down each time must not do so for ever.
  if (may_have_run &&
      !(is_down && may_repeat && (!turn.was_thought_up || has_repeats_left(delivery)))) {
    return on_doubt(lane, delivery, outcome.cause, turn);
  }
  lane.acquit();
  settlement_.repeat(delivery, outcome.cause + ", and the service is down");
}

void PlainReceiver::on_doubt(Lane& lane, Delivery& delivery, const std::string& cause,
                             const Turn& turn) {
  if (sets_doubts_aside(lane.endpoint())) lane.acquit();
  settlement_.resolve_doubt(delivery, Blame::receiver, cause);
  if (delivery.state() == State::queued) {
    lane.pause();
  } else if (lane.service() != nullptr) {
    lane.service()->on_doubt(turn);
  }
}

void PlainReceiver::retry_later(Lane& lane, Delivery& delivery, const std::string& cause) {
  deliveries_.note_setback(delivery, cause);
  lane.requeue(delivery);
}

}  // namespace rmproxy::core
