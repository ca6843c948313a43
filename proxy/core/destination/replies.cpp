#include "proxy/core/destination/replies.h"

#include <fmt/core.h>

#include "proxy/secrets/echoes.h"
#include "proxy/core/destination/inbound_sequences.h"
#include "proxy/core/source/lanes.h"
#include "proxy/core/source/outbound_sequences.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/core/destination/waiters.h"
#include "proxy/soap/escape.h"
#include "proxy/soap/xop.h"

namespace rmproxy::core {
namespace {

std::string ticket_url(const Context& context, const Delivery& delivery) {
  std::string url;
  append(url, context.settings.public_url, tickets_path, ticket_of(delivery));
  return url;
}

soap::Fault fault_about(const Context& context, const Delivery& request, std::string_view cause,
                        bool not_delivered) {
  const std::string id = to_string(request.id());
  soap::Fault fault{.code = soap::FaultCode::receiver};
  // Other subscribers may have got their copies.
  const std::string whose =
      request.origin.source.empty() ? "" : " for " + request.endpoint().shown_name;
  fault.reason = fmt::format("message {}{}: {}: {}", id, whose,
                             not_delivered ? "not delivered" : "outcome unknown", cause);
  std::string ticket;
  if (!not_delivered) {
    const std::string url = ticket_url(context, request);
    fault.reason += ". Its ticket is " + url;
    ticket = fmt::format("<Ticket>{}</Ticket><Location>{}</Location>", ticket_of(request),
                         soap::escaped(url));
  }
  fault.detail =
      soap::outcome_detail(not_delivered ? soap::Outcome::not_delivered : soap::Outcome::unknown,
                           fmt::format("<Id>{}</Id>", id), ticket);
  return fault;
}

soap::Fault fault_about(const Context& context, const Delivery& request) {
  switch (request.state()) {
    case State::withdrawn:
    case State::dead:
    case State::discarded:
    case State::in_doubt:
      return fault_about(context, request, request.progress.cause,
                         is_certainly_undelivered(request));
    case State::unmatched:  // Its cause quotes the configuration, which is not for callers.
      return fault_about(context, request, "no subscription takes it", true);
    case State::waiting:
      return fault_about(context, request, "it waits for its conversation to start", false);
    case State::queued:
    case State::held:
      return fault_about(context, request, "it is still queued, and will be sent", false);
    case State::replied:
      return fault_about(context, request, "it was answered, but the reply is no longer kept",
                         false);
    default:
      return fault_about(context, request, "no reply has come yet", false);
  }
}

store::Message as_message(const Context& context, const Delivery& request,
                          const soap::Fault& fault) {
  Outgoing outgoing = fault_message(dialect_spoken_by(request.origin), fault, context.settings.public_url);
  return {.format = static_cast<int>(outgoing.payload.version),
          .head = outgoing.payload.head,
          .tail = outgoing.payload.tail,
          .action = std::move(outgoing.action),
          .http_status = outgoing.status};
}

// A reply that cannot go back on the caller's own connection has to be a SOAP message.
std::optional<store::Message> as_soap(const Context& context, const Delivery& request,
                                      std::optional<store::Message> reply) {
  if (reply && is_soap(*reply)) return reply;
  if (reply) {
    const std::string cause =
        fmt::format("the target answered HTTP {} with no SOAP envelope", reply->http_status);
    return as_message(context, request,
                      fault_about(context, request, cause, request.state() == State::withdrawn));
  }
  if (request.state() == State::delivered) return std::nullopt;
  return as_message(context, request, fault_about(context, request));
}

DeliveryPtr store_reply(Context& context, Delivery& request, store::Message&& message) {
  const store::Origin& asked = request.origin;
  const bool to_fault_address = message.http_status >= 400 && !asked.fault_address.empty();
  const bool is_first = request.progress.reply == DeliveryId{};
  message.relates_to = asked.caller_message_id;
  if (needs_inlining(message) && request.message() &&
      soap::is_mtom(request.message()->content_type)) {
    append_header(message.http_headers, takes_mtom_header, "1.0");
  }
  const bool is_echo = message.http_status >= 400 && request.message() &&
                       repeats_a_secret(message, *request.message(), context.settings.secrecy);
  DeliveryPtr reply = context.deliveries->create(
      request.entrance(),
      {.kind = Kind::reply,
       .caller = asked.caller,
       .inbound = asked.inbound,
       .inbound_number = asked.inbound_number,
       .reply_sequence = is_first ? asked.reply_sequence : SequenceId{},
       .caller_message_id = asked.caller_message_id,
       .caller_format = asked.caller_format,
       .caller_addressing = asked.caller_addressing,
       .reply_address = to_fault_address ? asked.fault_address : asked.reply_address,
       .reply_parameters = to_fault_address ? asked.fault_parameters : asked.reply_parameters},
      std::move(message));
  if (is_echo) context.deliveries->note_setback(*reply, std::string(echo_note));
  reply->progress.kept = request.progress.kept;
  request.progress.reply = reply->id();
  context.deliveries->touch(request);
  return reply;
}

bool is_address(std::string_view address) {
  const soap::AddressKind kind = soap::kind_of(address);
  return kind == soap::AddressKind::url || kind == soap::AddressKind::mailbox;
}

void start_back(Context& context, Delivery& reply, bool is_late) {
  const store::Origin& origin = reply.origin;
  if (is_address(origin.reply_address)) {
    context.lanes->lane_for(reply).append(reply);
    return;
  }
  if (origin.inbound == SequenceId{} || is_late || origin.reply_address == soap::none_address) {
    context.deliveries->settle(reply, State::delivered);
    return;
  }
  InboundSequence* sequence = context.inbound->find(origin.inbound);
  if (sequence != nullptr && !sequence->is_terminated()) {
    sequence->keep_for_replay(reply);
  } else {
    context.deliveries->set_aside(reply, State::dead,
                                  "its caller's sequence ended before this reply came");
  }
}

}  // namespace

void tell_caller(Context& context, Delivery& request, std::optional<store::Message> message) {
  const store::Origin& origin = request.origin;
  const bool is_late = request.progress.reply != DeliveryId{};
  if (origin.inbound != SequenceId{} || is_address(origin.reply_address) ||
      is_address(origin.fault_address)) {
    message = as_soap(context, request, std::move(message));
  }
  // Whoever is told "outcome unknown" is given a ticket.
  request.progress.kept = request.progress.kept || request.state() == State::in_doubt;

  const DeliveryPtr reply = message ? store_reply(context, request, std::move(*message)) : nullptr;
  if (InboundSequence* sequence = context.inbound->find(origin.inbound); sequence && !is_late) {
    sequence->forget_call(origin.inbound_number);
  }
  if (reply) start_back(context, *reply, is_late);
  if (!is_late && !(reply && is_address(reply->origin.reply_address))) {
    if (OutboundSequence* offered = context.outbound->find(origin.reply_sequence)) {
      offered->forget_request();
    }
  }
  context.waiters->answer(request, reply.get());
  if (reply && reply->state() == State::unconfirmed) reply->set_message(nullptr);
}

bool is_certainly_undelivered(const Delivery& delivery) {
  const State state = delivery.state();
  if (state == State::unmatched) return delivery.progress.attempts == 0;
  return (state == State::withdrawn || state == State::dead || state == State::discarded) &&
         delivery.progress.redeliveries == 0;
}

http::Response plain_response(const CallerDialect& spoken, const store::Message& reply) {
  if (!is_soap(reply)) {
    http::Response response{reply.http_status, to_headers(reply.http_headers), {reply.tail}};
    if (!reply.content_type.empty())
      response.headers.push_back({"Content-Type", reply.content_type});
    return response;
  }
  Outgoing outgoing = application_message(spoken.dialect, reply);
  outgoing.addressed = spoken.addressed;
  outgoing.relates_to = spoken.message_id;
  return to_response(std::move(outgoing));
}

http::Response plain_response(const Context& context, const CallerDialect& spoken, const Delivery& request) {
  if (request.state() == State::delivered) return accepted();
  Outgoing fault = fault_message(spoken, fault_about(context, request), context.settings.public_url);
  if (request.state() != State::withdrawn) {
    fault.http_headers.push_back({"Location", ticket_url(context, request)});
  }
  return to_response(std::move(fault));
}

http::Response ticket_response(const Context& context, const Delivery& delivery) {
  http::Response response = accepted();
  response.headers.push_back({"Location", ticket_url(context, delivery)});
  return response;
}

}  // namespace rmproxy::core
