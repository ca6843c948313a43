#include "proxy/core/source/settlement.h"

#include <algorithm>

#include "proxy/core/runtime/cookies.h"
#include "proxy/channel/classification.h"
#include "proxy/core/source/lanes.h"
#include "proxy/core/source/outbound_sequences.h"
#include "proxy/core/runtime/outgoing.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/core/destination/replies.h"

namespace rmproxy::core {
namespace {

constexpr int max_repeats = 3;
// A reply that comes after its caller has timed out is still kept for the ticket.
constexpr Duration min_wait_for_reply = std::chrono::minutes(10);

// Every request ends here. `reply` is unset if the target gave none.
void conclude(Context& context, Delivery& request, State state, const std::string& cause,
              std::optional<store::Message> reply) {
  const bool was_open = !is_concluded(request.state());
  context.outbound->on_concluded(request, state);
  if (is_final(state)) {
    if (!cause.empty()) context.deliveries->note_setback(request, cause);
    context.deliveries->settle(request, state);
  } else {
    context.deliveries->set_aside(request, state, cause);
  }
  if (request.is_request() && (was_open || reply)) tell_caller(context, request, std::move(reply));
}

store::Message as_reply(Delivery& request, Decoded&& decoded, const http::Headers& headers,
                        int status) {
  const std::optional<soap::Fault> fault = std::move(decoded.message.fault);
  const soap::Version version = decoded.message.payload.version;
  store::Message reply = to_stored(std::move(decoded), headers);
  reply.http_status = status >= 400 ? status : fault ? soap::http_status(version, *fault) : 200;

  const std::string asked = request.message() ? request.message()->action : std::string();
  if (!fault && !asked.empty()) request.endpoint().note_reply_to(asked);
  // A plain service gives no Action, or through the Content-Type repeats the request's.
  if (!reply.action.empty() && reply.action != asked) return reply;
  const Operation* operation = request.endpoint().operation_for(asked);
  if (fault) {
    reply.action = soap::action_of(soap::Fault{}, dialect_spoken_by(request.origin).dialect.addressing);
  } else if (operation != nullptr && !operation->output_action.empty()) {
    reply.action = operation->output_action;
  } else {
    // The default actions of WSDL, which the stacks follow: XRequest or X is answered by XResponse.
    const std::size_t stem = asked.size() - (asked.ends_with("Request") ? 7 : 0);
    reply.action = asked.empty() ? "urn:rmproxy:reply" : asked.substr(0, stem) + "Response";
  }
  return reply;
}

store::Message as_opaque_reply(const http::ReceivedResponse& response) {
  store::Message reply{.content_type = std::string(http::find(response.headers, "Content-Type")),
                       .tail = response.body,
                       .http_headers = passed_headers(response.headers),
                       .http_status = response.status};
  if (const auto coding = http::find(response.headers, "Content-Encoding"); !coding.empty()) {
    append_header(reply.http_headers, "Content-Encoding", coding);
  }
  return reply;
}

store::Message reply_in(const Context& context, Delivery& request, Answer&& answer) {
  fit_cookies_to_proxy(answer.response.headers, context.settings, request.endpoint().settings(),
                       request.entrance().settings());
  if (!answer.decoded) return as_opaque_reply(answer.response);
  return as_reply(request, std::move(*answer.decoded), answer.response.headers,
                  answer.response.status);
}

bool says_nothing(const Answer& answer) {
  if (!answer.decoded) return answer.response.body.empty() || answer.response.status == 202;
  return answer.response.status == 202 && answer.decoded->message.body_element.name.empty();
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

void conclude_taken(Context& context, Delivery& delivery) {
  if (!delivery.is_request()) {
    context.deliveries->settle(delivery, State::delivered);
  } else if (delivery.endpoint().replies_later()) {
    const Instant deadline = context.now() + delivery.endpoint().settings().correlation_timeout;
    context.deliveries->set_state(delivery, State::awaiting_reply);
    context.deliveries->place(delivery, QueueId::awaiting, deadline.time_since_epoch().count());
  } else {
    conclude(context, delivery, State::delivered, {}, std::nullopt);
  }
}

void conclude_answered(Context& context, Delivery& request, Answer&& answer) {
  const Judgement judgement = judge(answer, request.endpoint().settings().success);
  const bool has_cookie_for_caller = request.origin.withdrawable &&
                                     !request.endpoint().replies_later() &&
                                     !http::find(answer.response.headers, "Set-Cookie").empty();
  if (judgement.kind == Judgement::Kind::taken && says_nothing(answer) && !has_cookie_for_caller) {
    conclude_taken(context, request);
    return;
  }
  // A refusal at the door leaves the request free to be sent again under the same key.
  const bool turned_away =
      judgement.kind == Judgement::Kind::denied || judgement.kind == Judgement::Kind::not_taken;
  const State state =
      turned_away && request.progress.redeliveries == 0 ? State::withdrawn : State::replied;
  conclude(context, request, state, judgement.cause, reply_in(context, request, std::move(answer)));
}

// The HTTP headers that it came with were for us, and may hold the target's secrets.
void conclude_replied(Context& context, Delivery& request, Decoded&& reply) {
  if (OutboundSequence* sequence = context.outbound->find(request.progress.outbound)) {
    sequence->on_reply(reply.message);
  }
  conclude(context, request, State::replied, {}, as_reply(request, std::move(reply), {}, 200));
}

void conclude_refused(Context& context, Delivery& request, const Answer& answer,
                      const std::string& cause) {
  if (judge(answer).kind == Judgement::Kind::denied && request.progress.redeliveries == 0) {
    conclude(context, request, State::withdrawn, cause, reply_in(context, request, Answer(answer)));
  } else {
    give_up(context, request, cause);
  }
}

void give_up(Context& context, Delivery& delivery, const std::string& cause) {
  Lane* lane = context.lanes->find(delivery.progress.queue);
  if (delivery.is_request()) {
    const bool may_have_arrived = delivery.progress.redeliveries > 0;
    const State certain = delivery.message() ? State::withdrawn : State::dead;
    conclude(context, delivery, may_have_arrived ? State::in_doubt : certain, cause, std::nullopt);
  } else if (lane != nullptr && delivery.endpoint().settings().stop_on_failure) {
    lane->stop_at(delivery, State::dead, cause);
  } else {
    context.deliveries->set_aside(delivery, State::dead, cause);
  }
}

void fail_in_doubt(Context& context, Delivery& request, const std::string& cause) {
  conclude(context, request, State::in_doubt, cause, std::nullopt);
}

void discard(Context& context, Delivery& delivery) {
  conclude(context, delivery, State::discarded, "an operator discarded it", std::nullopt);
}

void repeat(Context& context, Delivery& delivery, const std::string& why) {
  ++delivery.progress.redeliveries;
  ++delivery.endpoint().totals.redeliveries;
  context.deliveries->note_setback(delivery, why);
  context.lanes->find(delivery.progress.queue)->requeue(delivery);
}

bool has_repeats_left(Delivery& delivery) {
  return ++delivery.progress.doubts <= max_repeats ||
         delivery.endpoint().settings().in_doubt == InDoubt::repeat;
}

void resolve_doubt(Context& context, Delivery& delivery, Blame blame, const std::string& cause) {
  Lane& lane = *context.lanes->find(delivery.progress.queue);
  lane.note_overtaking(delivery);
  const InDoubt remedy = remedy_for(delivery);
  if (remedy == InDoubt::repeat && (blame == Blame::our_crash || has_repeats_left(delivery))) {
    repeat(context, delivery, "in doubt, so it is repeated: " + cause);
  } else if (delivery.is_request()) {
    fail_in_doubt(context, delivery, cause);
  } else if (remedy == InDoubt::set_aside) {
    context.deliveries->set_aside(delivery, State::in_doubt, cause);
  } else {
    lane.stop_at(delivery, State::in_doubt, cause);
  }
}

bool try_to_withdraw(Context& context, Delivery& request) {
  if (!request.origin.withdrawable || request.progress.redeliveries > 0) {
    return false;
  }
  if (request.state() != State::queued && !context.outbound->is_untransmitted(request))
    return false;
  std::string cause = "its caller stopped waiting before it could be sent";
  if (request.endpoint().failing) cause += " (" + request.endpoint().last_error + ")";
  conclude(context, request, State::withdrawn, cause, std::nullopt);
  return true;
}

Duration patience_for(const Delivery& delivery) {
  const EndpointSettings& settings = delivery.endpoint().settings();
  return delivery.is_request() ? std::max(settings.reply_timeout, min_wait_for_reply)
                               : settings.delivery_timeout;
}

}  // namespace rmproxy::core
