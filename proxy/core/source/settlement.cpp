#include "proxy/core/source/settlement.h"

#include <algorithm>

#include "proxy/core/runtime/cookies.h"

namespace rmproxy::core {
namespace {

constexpr int max_repeats = 3;
// A reply that comes after its caller has timed out is still kept for the ticket.
constexpr Duration min_wait_for_reply = std::chrono::minutes(10);

store::Message as_reply(Delivery& request, Decoded&& decoded, std::string headers, int status) {
  const std::optional<soap::Fault> fault = std::move(decoded.message.fault);
  const soap::Version version = decoded.message.payload.version;
  store::Message reply = to_stored(std::move(decoded), std::move(headers));
  reply.http_status = status >= 400 ? status : fault ? soap::http_status(version, *fault) : 200;

  const std::string asked = request.message() ? request.message()->action : std::string();
  if (!fault && !asked.empty()) request.endpoint().note_reply_to(asked);
  // A plain service gives no Action, or through the Content-Type repeats the request's.
  if (!reply.action.empty() && reply.action != asked) return reply;
  const Operation* operation = request.endpoint().operation_for(asked);
  if (fault) {
    reply.action =
        soap::action_of(soap::Fault{}, dialect_spoken_by(request.origin).dialect.addressing);
  } else if (operation != nullptr && !operation->output_action.empty()) {
    reply.action = operation->output_action;
  } else {
    // The default actions of WSDL, which the stacks follow: XRequest or X is answered by XResponse.
    const std::size_t stem = asked.size() - (asked.ends_with("Request") ? 7 : 0);
    reply.action = asked.empty() ? "urn:rmproxy:reply" : asked.substr(0, stem) + "Response";
  }
  return reply;
}

store::Message reply_in(const Settings& settings, Delivery& request, Answer&& answer) {
  auto& [status, headers, cookies, content_type, body] = answer.passed;
  pass_cookies_on(headers, cookies, settings, request.endpoint().settings(),
                  request.entrance().settings());
  if (answer.decoded) {
    return as_reply(request, std::move(*answer.decoded), std::move(headers), status);
  }
  return {
      .content_type = content_type, .tail = body, .http_headers = headers, .http_status = status};
}

InDoubt remedy_for(const Delivery& delivery) {
  const EndpointSettings& settings = delivery.endpoint().settings();
  // The settings of an endpoint that has left the configuration may forbid anything else.
  if (!delivery.endpoint().is_configured()) return InDoubt::hold;
  if (settings.in_doubt == InDoubt::by_policy) {
    if (delivery.is_request()) return InDoubt::set_aside;
    // Nothing runs it: its caller fetches it, and knows a repeat by its RelatesTo.
    const bool is_fetched =
        delivery.origin.kind == Kind::reply &&
        soap::kind_of(delivery.origin.reply_address) == soap::AddressKind::mailbox;
    if (is_fetched) return InDoubt::repeat;
  }
  const InDoubt remedy = settings.remedy_for_doubt();
  return remedy == InDoubt::set_aside && settings.stop_on_failure ? InDoubt::hold : remedy;
}

}  // namespace

// Every request ends here. `reply` is unset if the target gave none.
void Settlement::conclude(Delivery& request, State state, const std::string& cause,
                          std::optional<store::Message> reply, const Receipt& receipt) {
  const bool was_open = !is_concluded(request.state());
  if (Carrier* carrier = was_open ? listeners_.carrier(request.progress.outbound) : nullptr) {
    carrier->on_concluded(request, state);
  }
  if (is_final(state)) {
    if (!cause.empty()) deliveries_.note_setback(request, cause);
    deliveries_.settle(request, state, receipt);
  } else {
    deliveries_.set_aside(request, state, cause);
  }
  if (request.is_request() && (was_open || reply))
    listeners_.tell_caller(request, std::move(reply));
}

void Settlement::conclude_taken(Delivery& delivery, const Receipt& receipt) {
  if (!delivery.is_request()) {
    deliveries_.settle(delivery, State::delivered, receipt);
  } else if (delivery.endpoint().replies_later()) {
    const Instant deadline = runtime_.now() + delivery.endpoint().settings().correlation_timeout;
    deliveries_.set_state(delivery, State::awaiting_reply, receipt);
    deliveries_.place(delivery, QueueId::awaiting, deadline.time_since_epoch().count());
  } else {
    conclude(delivery, State::delivered, {}, {}, receipt);
  }
}

void Settlement::conclude_answered(Delivery& request, Answer&& answer, Receipt receipt) {
  receipt.status = answer.passed.status;
  const Outcome outcome = std::move(answer.outcome);
  const bool has_cookie_for_caller = request.origin.withdrawable &&
                                     !request.endpoint().replies_later() &&
                                     !answer.passed.cookies.empty();
  if (outcome.is_taken() && answer.is_empty && !has_cookie_for_caller) {
    conclude_taken(request, receipt);
    return;
  }
  // A refusal at the door leaves the request free to be sent again under the same key.
  const bool turned_away =
      outcome.kind == Outcome::Kind::denied || outcome.kind == Outcome::Kind::not_taken;
  const State state =
      turned_away && request.progress.redeliveries == 0 ? State::withdrawn : State::replied;
  const Evidence evidence = answer.decoded ? std::move(answer.decoded->evidence) : Evidence{};
  receipt.reply = &evidence;
  conclude(request, state, outcome.cause, reply_in(runtime_.settings, request, std::move(answer)),
           receipt);
}

// The HTTP headers that it came with were for us, and may hold the target's secrets.
void Settlement::conclude_replied(Delivery& request, Decoded&& reply) {
  if (Carrier* sequence = listeners_.carrier(request.progress.outbound)) {
    sequence->on_reply(reply.message);
  }
  const Evidence evidence = std::move(reply.evidence);
  conclude(request, State::replied, {}, as_reply(request, std::move(reply), {}, 200),
           {.reply = &evidence});
}

void Settlement::conclude_refused(Delivery& request, const Answer& answer,
                                  const std::string& cause) {
  if (answer.outcome.kind == Outcome::Kind::denied && request.progress.redeliveries == 0) {
    conclude(request, State::withdrawn, cause,
             reply_in(runtime_.settings, request, Answer(answer)));
  } else {
    give_up(request, cause);
  }
}

void Settlement::give_up(Delivery& delivery, const std::string& cause) {
  Queue* lane = listeners_.queue(delivery.progress.queue);
  if (delivery.is_request()) {
    const bool may_have_arrived = delivery.progress.redeliveries > 0;
    const State certain = delivery.message() ? State::withdrawn : State::dead;
    conclude(delivery, may_have_arrived ? State::in_doubt : certain, cause);
  } else if (lane != nullptr && delivery.endpoint().settings().stop_on_failure) {
    lane->stop_at(delivery, State::dead, cause);
  } else {
    deliveries_.set_aside(delivery, State::dead, cause);
  }
}

void Settlement::expire(Delivery& delivery) {
  const store::Origin& origin = delivery.origin;
  if (delivery.progress.redeliveries == 0) {
    // A caller that is told "not delivered" may call again, so no operator must send this one.
    const bool is_told = origin.withdrawable || delivery.is_awaited ||
                         origin.inbound != SequenceId{} || !origin.reply_address.empty() ||
                         !origin.fault_address.empty();
    return conclude(delivery, delivery.is_request() && is_told ? State::withdrawn : State::expired,
                    "it could not be sent within expire_after");
  }
  const std::string cause = "it may have arrived, and expire_after forbids sending it again";
  if (!delivery.is_request() &&
      (remedy_for(delivery) == InDoubt::hold || delivery.endpoint().settings().stop_on_failure)) {
    listeners_.queue(delivery.progress.queue)->stop_at(delivery, State::in_doubt, cause);
  } else {
    conclude(delivery, State::in_doubt, cause);
  }
}

void Settlement::fail_in_doubt(Delivery& request, const std::string& cause) {
  conclude(request, State::in_doubt, cause);
}

void Settlement::discard(Delivery& delivery, const std::string& cause) {
  conclude(delivery, State::discarded, cause);
}

void Settlement::repeat(Delivery& delivery, const std::string& why) {
  ++delivery.progress.redeliveries;
  ++delivery.endpoint().totals.redeliveries;
  deliveries_.note_setback(delivery, why);
  listeners_.queue(delivery.progress.queue)->requeue(delivery);
}

bool has_repeats_left(Delivery& delivery) {
  return ++delivery.progress.doubts <= max_repeats ||
         delivery.endpoint().settings().in_doubt == InDoubt::repeat;
}

void Settlement::resolve_doubt(Delivery& delivery, Blame blame, const std::string& cause) {
  Queue& lane = *listeners_.queue(delivery.progress.queue);
  lane.note_overtaking(delivery);
  const InDoubt remedy = remedy_for(delivery);
  if (remedy == InDoubt::repeat && (blame == Blame::our_crash || has_repeats_left(delivery))) {
    repeat(delivery, "in doubt, so it is repeated: " + cause);
  } else if (delivery.is_request()) {
    fail_in_doubt(delivery, cause);
  } else if (remedy == InDoubt::set_aside) {
    deliveries_.set_aside(delivery, State::in_doubt, cause);
  } else {
    lane.stop_at(delivery, State::in_doubt, cause);
  }
}

bool Settlement::try_to_withdraw(Delivery& request) {
  if (!request.origin.withdrawable || request.progress.redeliveries > 0) {
    return false;
  }
  if (request.state() != State::queued) {
    const Carrier* carrier = listeners_.carrier(request.progress.outbound);
    const bool is_numbered = request.state() == State::unacknowledged && carrier != nullptr;
    if (!is_numbered || carrier->may_have_arrived(request)) return false;
  }
  std::string cause = "its caller stopped waiting before it could be sent";
  if (request.endpoint().failing) cause += " (" + request.endpoint().last_error + ")";
  conclude(request, State::withdrawn, cause);
  return true;
}

Duration patience_for(const Delivery& delivery) {
  const EndpointSettings& settings = delivery.endpoint().settings();
  return delivery.is_request() ? std::max(settings.reply_timeout, min_wait_for_reply)
                               : settings.delivery_timeout;
}

}  // namespace rmproxy::core
