// How a lane sends a message over a hop without RM, and what it makes of the answer.
#include <fmt/core.h>

#include "proxy/core/runtime/cookies.h"
#include "proxy/core/egress/outbox.h"
#include "proxy/core/source/lane.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/core/egress/polls.h"
#include "proxy/core/source/settlement.h"
#include "proxy/core/destination/waiters.h"
#include "proxy/security/login.h"

namespace rmproxy::core {
namespace {

using Check = Judgement::Check;

Outgoing plain_message(Context& context, const Delivery& delivery) {
  Endpoint& endpoint = delivery.endpoint();
  const store::Message& message = *delivery.message();
  if (delivery.origin.kind == Kind::reply) {
    return delivery_message(dialect_spoken_by(delivery.origin).dialect, delivery, message);
  }

  const Policy& policy = endpoint.policy();
  const rm::Dialect dialect{.soap = policy.soap.value_or(soap::Version{message.format}),
                            .addressing = policy.addressing};
  Outgoing outgoing = delivery_message(dialect, delivery, message);
  if (const Operation* operation = endpoint.operation_for(message.action)) {
    outgoing.http_action = operation->soap_action;
  } else if (!delivery.origin.source.empty() &&
             !find_header(message.http_headers, no_action_header).empty()) {
    outgoing.http_action = "";
  }
  // A service that knows Addressing would refuse a MessageID that comes with no Action.
  outgoing.addressed = !outgoing.action.empty();
  if (delivery.is_request()) {
    outgoing.reply_to = context.polls->return_address(
        endpoint, policy.reply_address, delivery.origin.caller, dialect, message.http_headers);
  }
  return outgoing;
}

// With the message's credentials and cookies, so that a gateway lets it go the same way.
http::Request probe_like(const Delivery& delivery) {
  const EndpointSettings& settings = delivery.endpoint().settings();
  http::Request probe{.url = settings.target, .transport = settings.transport};
  if (delivery.origin.kind == Kind::reply) {
    probe.url = std::make_shared<const Url>(*Url::parse(delivery.origin.reply_address));
    return probe;
  }
  probe.headers = to_headers(sequence_headers(delivery.message()->http_headers));
  if (settings.login) settings.login->authorize(probe.headers);
  return probe;
}

}  // namespace

Service* Lane::service() const {
  return record_.kind == store::LaneKind::callbacks ? callback_service_.get()
                                                    : endpoint_.service.get();
}

Errand Lane::errand_for(const Delivery& delivery) const {
  if (delivery.is_request() && delivery.progress.redeliveries == 0 &&
      context_.waiters->is_awaited(delivery.id())) {
    return Errand::call;
  }
  const bool is_for_trial = trial_ || context_.now() >= next_trial_at();
  return has_failed_ && !is_for_trial ? Errand::retry : Errand::message;
}

bool Lane::send_plain(const DeliveryPtr& delivery) {
  // While the receiver is failing, one message at a time finds out whether it is back.
  const bool one_at_a_time = is_ordered() || backoff_.failures() > 0;
  if (active_.size() >= (one_at_a_time ? 1 : endpoint_.policy().window)) return false;
  Turn turn;
  if (Service* receiver = service()) {
    const Errand errand = errand_for(*delivery);
    if (!receiver->has_turn(*this, errand)) return false;
    turn = receiver->begin(endpoint_, errand, true);
  }
  activate(delivery);
  if (trial_ && !sets_doubts_aside()) mark_suspects();
  Dispatch dispatch{.message = plain_message(context_, *delivery),
                    .timeout = patience_for(*delivery),
                    .on_answer =
                        [self = share(this), delivery, turn](Answer&& answer) {
                          self->on_plain_answer(*delivery, std::move(answer), turn);
                        },
                    .turn = turn};
  add_cookies(dispatch.message.http_headers, record_.cookies);
  const auto begin = [this, delivery] {
    if (delivery->state() != State::queued) return false;
    context_.deliveries->begin_attempt(*delivery, State::sending);
    return true;
  };
  if (soap::kind_of(record_.address) == soap::AddressKind::mailbox) {
    dispatch.on_departure = begin;
  } else {
    begin();
  }
  context_.courier->send(endpoint_, record_.caller, std::move(dispatch));
  return context_.now() >= retry_at_;
}

// A sequence is one client's, so it can keep the cookies that no response will carry to that
// client.
void Lane::keep_cookies(const Delivery& delivery, const Answer& answer) {
  if (record_.kind != store::LaneKind::sequence ||
      http::find(answer.response.headers, "Set-Cookie").empty() ||
      is_from_another_proxy(delivery.message()->http_headers)) {
    return;
  }
  const bool is_told =
      delivery.is_request() && answer.decoded && delivery.origin.reply_address.empty();
  if (keep_cookies_for_client(record_.cookies, answer.response.headers, is_told)) {
    context_.batcher.write(record_);
  }
}

// What an answer says of the receiver, and of a trial that is under way.
void Lane::note_answer(Delivery& delivery, const Judgement& judgement, const Answer& answer) {
  using enum Judgement::Kind;
  const bool is_for_caller = !answer.failure && delivery.is_request();
  const bool is_in_question = judgement.check == Check::other_messages && !is_for_caller;
  const bool went_well = judgement.kind == taken || judgement.is_against_message() || is_for_caller;
  has_failed_ = !went_well && !(answer.failure && judgement.kind == not_taken);
  if (!is_in_question) delivery.refusals = {};
  if (judgement.kind == denied && !is_for_caller) note_denial();
  keep_cookies(delivery, answer);
  if (went_well) {
    backoff_.reset();
    retry_at_ = {};
    endpoint_.note_success();
  }
  if (judgement.kind == taken) {
    endpoint_.note_taken(context_.now() - answer.took);
    trials_ = {};
  } else if (trial_ && !judgement.is_against_message() && !is_in_question &&
             judgement.kind != in_doubt) {
    acquit();
  }
}

void Lane::on_plain_answer(Delivery& delivery, Answer&& answer, const Turn& turn) {
  using enum Judgement::Kind;
  // Its reply may have overtaken this answer, or an operator may have discarded it.
  if (delivery.progress.queue != id() || !active_.contains(delivery.progress.position)) return;
  const Judgement judgement = judge(answer, endpoint_.settings().success);
  const bool is_for_caller = !answer.failure && delivery.is_request();
  note_answer(delivery, judgement, answer);
  if (is_for_caller) {
    // A fault is the application's answer; anything else that is no success is a failure.
    if (judgement.kind == denied || judgement.kind == not_taken || judgement.kind == in_doubt) {
      endpoint_.note_error(context_.now(), {}, judgement.cause);
    }
    conclude_answered(context_, delivery, std::move(answer));
  } else if (judgement.kind == taken) {
    conclude_taken(context_, delivery);
  } else if (judgement.is_against_message()) {
    give_up(context_, delivery, judgement.cause);
  } else if (judgement.check == Check::other_messages) {
    on_refusal(delivery, judgement, answer.took);
  } else if (judgement.kind == in_doubt || judgement.check == Check::probe) {
    on_unclear_answer(delivery, judgement, turn);
  } else if (answer.failure && service() != nullptr) {
    endpoint_.note_error(context_.now(), {}, judgement.cause);
    // Probes find out when it is back, since a crash would leave a message that tried in doubt.
    if (errand_for(delivery) != Errand::call) probe(delivery);
    retry_later(delivery, judgement.cause);
  } else {
    back_off(judgement);
    retry_later(delivery, judgement.cause);
  }
}

void Lane::on_refusal(Delivery& delivery, const Judgement& judgement, Duration took) {
  const Ruling ruling = rule_on(delivery, judgement, took);
  if (ruling == Ruling::give_up) {
    backoff_.reset();
    retry_at_ = {};
    has_failed_ = false;
    endpoint_.note_success();
    give_up(context_, delivery, judgement.cause);
    return;
  }
  back_off({judgement.kind, judgement.check,
            fmt::format("message {}: {}", to_string(delivery.id()), judgement.cause)});
  context_.deliveries->note_setback(delivery, judgement.cause);
  ruling == Ruling::pass_over ? pass_over(delivery) : requeue(delivery);
}

void Lane::probe(const Delivery& like, std::function<void(bool)> use) {
  service()->ask_whether_down({probe_like(like), endpoint_.policy().base_retransmission_interval},
                              std::move(use));
}

void Lane::on_unclear_answer(Delivery& delivery, const Judgement& judgement, const Turn& turn) {
  endpoint_.note_error(context_.now(), {}, judgement.cause);
  // After a reload, the probe would go to another service.
  if (service() == nullptr || service() != turn.service.get()) {
    return on_probed(delivery, judgement, false, turn);
  }
  if (judgement.check != Check::probe) {
    probe(delivery);
    return on_doubt(delivery, judgement.cause, turn);
  }
  // The service keeps this, so it must not keep the service.
  probe(delivery,
        [weak = std::weak_ptr(share(this)), position = delivery.progress.position, judgement,
         turn = Turn{.errand = turn.errand, .was_thought_up = turn.was_thought_up}](bool is_down) {
          const std::shared_ptr<Lane> self = weak.lock();
          if (!self || !self->active_.contains(position)) return;
          const DeliveryPtr unclear = self->active_.at(position);
          self->on_probed(*unclear, judgement, is_down, turn);
        });
}

void Lane::on_probed(Delivery& delivery, const Judgement& judgement, bool is_down,
                     const Turn& turn) {
  const bool may_have_run = judgement.kind == Judgement::Kind::in_doubt;
  if (!may_have_run && !is_down) {  // The service itself said "not now".
    back_off(judgement);
    return retry_later(delivery, judgement.cause);
  }
  const bool may_repeat =
      endpoint_.is_configured() && endpoint_.settings().remedy_for_doubt() != InDoubt::hold;
  // One that takes the service down each time must not do so for ever.
  if (may_have_run &&
      !(is_down && may_repeat && (!turn.was_thought_up || has_repeats_left(delivery)))) {
    return on_doubt(delivery, judgement.cause, turn);
  }
  if (trial_) acquit();
  repeat(context_, delivery, judgement.cause + ", and the service is down");
}

void Lane::on_doubt(Delivery& delivery, const std::string& cause, const Turn& turn) {
  if (trial_ && sets_doubts_aside()) acquit();
  resolve_doubt(context_, delivery, Blame::receiver, cause);
  if (delivery.state() == State::queued) {
    retry_at_ = backoff_.fail(context_.now(), endpoint_.policy().base_retransmission_interval);
  } else if (service() != nullptr) {
    service()->on_doubt(turn);
  }
}

void Lane::retry_later(Delivery& delivery, const std::string& cause) {
  context_.deliveries->note_setback(delivery, cause);
  requeue(delivery);
}

void Lane::back_off(const Judgement& judgement) {
  const Instant now = context_.now();
  const Duration base = endpoint_.policy().base_retransmission_interval;
  if (judgement.kind == Judgement::Kind::denied && judgement.check == Check::none) {
    backoff_.fail(now, base);
    retry_at_ = now + base;       // A wrong password must not lock the account.
  } else if (now >= retry_at_) {  // Exchanges that fail together count as one failure.
    retry_at_ = backoff_.fail(now, base);
  }
  endpoint_.note_error(now, {}, judgement.cause);
}

}  // namespace rmproxy::core
