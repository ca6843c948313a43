#include "proxy/core/destination/replies.h"

#include <fmt/core.h>

#include "proxy/core/destination/notices.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/secrets/echoes.h"
#include "proxy/soap/xop.h"

namespace rmproxy::core {
namespace {

// A reply that cannot go back on the caller's own connection has to be a SOAP message.
std::optional<store::Message> as_soap(const Settings& settings, const Delivery& request,
                                      std::optional<store::Message> reply) {
  if (reply ? is_soap(*reply) : request.state() == State::delivered) return reply;
  const soap::Fault fault =
      reply ? fault_about(settings, request,
                          fmt::format("the target answered HTTP {} with no SOAP envelope",
                                      reply->http_status),
                          request.state() == State::withdrawn)
            : fault_about(settings, request);
  return message_of(fault, dialect_spoken_by(request.origin).dialect, settings.public_url);
}

bool repeats_a_secret(const store::Message& reply, const MessagePtr& request,
                      const Settings& settings) {
  return reply.http_status >= 400 && request &&
         secrets::repeats_a_secret({reply.head, reply.tail}, to_headers(request->http_headers),
                                   {request->head, request->tail}, settings.secrecy);
}

DeliveryPtr store_reply(const Replies& parts, Delivery& request, store::Message&& message) {
  const store::Origin& asked = request.origin;
  const bool to_fault_address = message.http_status >= 400 && !asked.fault_address.empty();
  const bool is_first = request.progress.reply == DeliveryId{};
  message.relates_to = asked.caller_message_id;
  if (needs_inlining(message) && request.message() &&
      soap::is_mtom(request.message()->content_type)) {
    append_header(message.http_headers, takes_mtom_header, "1.0");
  }
  const bool is_echo = repeats_a_secret(message, request.message(), parts.runtime.settings);
  DeliveryPtr reply = parts.deliveries.create(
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
  if (is_echo) parts.deliveries.note_setback(*reply, std::string(secrets::echo_note));
  reply->progress.kept = request.progress.kept;
  request.progress.reply = reply->id();
  parts.deliveries.touch(request);
  return reply;
}

bool is_address(std::string_view address) {
  const soap::AddressKind kind = soap::kind_of(address);
  return kind == soap::AddressKind::url || kind == soap::AddressKind::mailbox;
}

void start_back(const Replies& parts, Delivery& reply, bool is_late) {
  const store::Origin& origin = reply.origin;
  if (is_address(origin.reply_address)) {
    parts.lanes.lane_for(reply).append(reply);
    return;
  }
  if (origin.inbound == SequenceId{} || is_late || origin.reply_address == soap::none_address) {
    parts.deliveries.settle(reply, State::delivered);
    return;
  }
  InboundSequence* sequence = parts.inbound.find(origin.inbound);
  if (sequence != nullptr && !sequence->is_terminated()) {
    sequence->keep_for_replay(reply);
  } else {
    parts.deliveries.set_aside(reply, State::dead,
                               "its caller's sequence ended before this reply came");
  }
}

}  // namespace

void Replies::tell_caller(Delivery& request, std::optional<store::Message> message) const {
  const store::Origin& origin = request.origin;
  const bool is_late = request.progress.reply != DeliveryId{};
  if (origin.inbound != SequenceId{} || is_address(origin.reply_address) ||
      is_address(origin.fault_address)) {
    message = as_soap(runtime.settings, request, std::move(message));
  }
  // Whoever is told "outcome unknown" is given a ticket.
  request.progress.kept = request.progress.kept || request.state() == State::in_doubt;

  const DeliveryPtr reply = message ? store_reply(*this, request, std::move(*message)) : nullptr;
  if (InboundSequence* sequence = inbound.find(origin.inbound); sequence && !is_late) {
    sequence->forget_call(origin.inbound_number);
  }
  if (reply) start_back(*this, *reply, is_late);
  if (!is_late && !(reply && is_address(reply->origin.reply_address))) {
    if (OutboundSequence* offered = outbound.find(origin.reply_sequence)) {
      offered->forget_request();
    }
  }
  waiters.answer(request, reply.get());
  if (reply && reply->state() == State::unconfirmed) reply->set_message(nullptr);
}

}  // namespace rmproxy::core
