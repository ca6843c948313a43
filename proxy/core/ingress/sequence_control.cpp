#include "proxy/core/ingress/sequence_control.h"

#include <fmt/core.h>

#include <algorithm>

namespace rmproxy::core {
namespace {

using rm::FaultKind;

void refuse_as_unknown(const Incoming& in, const std::string& identifier) {
  in.refuse(FaultKind::unknown_sequence, identifier,
            fmt::format("endpoint '{}' has no sequence {} for this caller; it never existed, or "
                        "it has ended or timed out",
                        in.endpoint().shown_name, identifier));
}

// Where the caller wants the messages of the sequence that it offers.
soap::EndpointReference offered_endpoint(const Incoming& in, const rm::Offer& offer) {
  if (offer.endpoint && !offer.endpoint->address.empty()) return *offer.endpoint;
  return in.message().addressing.reply_to.value_or(soap::EndpointReference{});
}

std::string our_address(const Incoming& in) {
  const std::string& to = in.message().addressing.to;
  return to.empty() ? in.runtime().settings.public_url + in.endpoint().settings().path : to;
}

std::optional<std::string> reason_to_refuse(const Incoming& in, const rm::CreateSequence& request) {
  if (in.arrival.side == Side::caller && in.endpoint().settings().accept == Accept::plain) {
    return fmt::format(
        R"(endpoint '{}' takes plain messages only; set accept = "reliable" or "either")",
        in.endpoint().shown_name);
  }
  if (request.uses_str && in.arrival.peer.context.empty()) {
    return "sequences cannot be tied to a security token (UsesSequenceSTR)";
  }
  if (request.uses_ssl && !in.arrival.peer.tls) return "UsesSequenceSSL was sent without TLS";
  if (request.acks_to.address == soap::none_address) return "AcksTo must not be the none address";
  auto fault = in.check_address(request.acks_to, "AcksTo");
  if (!fault) fault = in.check_address(in.message().addressing.reply_to, "ReplyTo");
  if (!fault && request.offer) fault = in.check_address(request.offer->endpoint, "Offer/Endpoint");
  if (fault) return fault->reason;
  return std::nullopt;
}

SequenceId open_offered_sequence(const Incoming& in, const store::Inbound& requests,
                                 const soap::EndpointReference& endpoint) {
  store::Outbound replies{.id = in.runtime().ids.next<SequenceId>(),
                          .identifier = requests.offered,
                          .endpoint = requests.endpoint,
                          .caller = requests.caller,
                          .address = endpoint.address,
                          .parameters = endpoint.parameter_headers,
                          .acks_to = our_address(in),
                          .reply_to = our_address(in),
                          .paired = requests.id,
                          .context = requests.context};
  set_dialect(replies, in.spoken.dialect);
  // A caller that sent no usable To can still acknowledge, and will not do so on a response.
  if (soap::kind_of(replies.acks_to) != soap::AddressKind::url) {
    replies.acks_to = replies.reply_to =
        in.runtime().settings.public_url + in.endpoint().settings().path;
  }
  return in.parts().outbound.open_offered(std::move(replies)).id();
}

InboundSequence& open_sequence(const Incoming& in, const rm::CreateSequence& request) {
  const Recipients& parts = in.parts();
  const bool for_requests = in.arrival.side == Side::caller;
  store::Inbound record{
      .id = parts.runtime.ids.next<SequenceId>(),
      .identifier = parts.runtime.ids.random_urn(),
      .role = for_requests ? store::InboundRole::requests : store::InboundRole::partner_replies,
      .endpoint = in.endpoint().name(),
      .caller = in.caller,
      .acks_address =
          soap::is_anonymous(request.acks_to.address) ? std::string() : request.acks_to.address,
      .acks_parameters = request.acks_to.parameter_headers,
      .needs_tls = request.uses_ssl,
      .context = in.arrival.peer.context};
  set_dialect(record, in.spoken.dialect);
  if (request.expires && *request.expires < std::chrono::years(100)) {
    record.expires_at = parts.runtime.now() + *request.expires;
  }
  if (for_requests) record.lane = parts.lanes.open_for_sequence(in.endpoint(), in.caller).id();
  if (request.offer) {
    record.offered = request.offer->identifier;
    const soap::EndpointReference endpoint = offered_endpoint(in, *request.offer);
    if (for_requests && !soap::is_anonymous(endpoint.address) &&
        endpoint.address != soap::none_address) {
      record.reply_sequence = open_offered_sequence(in, record, endpoint);
    }
  }
  return parts.inbound.open(std::move(record));
}

// By a request that this one repeats. One made under no security context will not do for a caller
// that now asks under one.
InboundSequence* made_before(const Incoming& in, const rm::CreateSequence& request) {
  InboundSequence* sequence = request.offer ? in.own_offering(request.offer->identifier) : nullptr;
  if (sequence == nullptr || sequence->is_terminated()) return nullptr;
  const ShownContext context = in.shown_context();
  return !context || *context == sequence->record().context ? sequence : nullptr;
}

// A partner may end a sequence that we send on. True if the identifier names one.
bool end_outbound(const Incoming& in, const std::string& identifier, FaultKind as) {
  OutboundSequence* sequence = in.own_outbound(identifier);
  if (sequence != nullptr) sequence->on_fault(as, "it asked for that");
  return sequence != nullptr;
}

// RM 1.0 has no response to TerminateSequence, but a caller that we cannot call waits for the end
// of its offered sequence in that place.
bool ends_offered_sequence_too(const Incoming& in, const InboundSequence& sequence) {
  const std::optional<soap::EndpointReference>& reply_to = in.message().addressing.reply_to;
  const bool polls = reply_to && soap::kind_of(reply_to->address) == soap::AddressKind::mailbox;
  return sequence.replays() || (polls && !sequence.record().offered.empty());
}

}  // namespace

void create_sequence(const Incoming& in, const rm::CreateSequence& request) {
  const Recipients& parts = in.parts();
  if (const std::optional<std::string> reason = reason_to_refuse(in, request)) {
    in.refuse(FaultKind::create_sequence_refused, {}, *reason);
    return;
  }
  InboundSequence* sequence = made_before(in, request);
  if (sequence == nullptr) {
    if (!parts.inbound.has_room_for(in.caller)) {
      in.refuse(FaultKind::connection_limit_reached, {},
                fmt::format("too many sequences are open: limits.max_sequences is {}, and its "
                            "last tenth is kept for callers that have few",
                            parts.runtime.settings.limits.max_sequences));
      return;
    }
    sequence = &open_sequence(in, request);
  }
  sequence->hear();

  rm::CreateSequenceResponse response{.identifier = sequence->record().identifier,
                                      .expires = request.expires,
                                      .incomplete_behavior = rm::IncompleteBehavior::no_discard};
  if (request.offer) response.accept = soap::EndpointReference{our_address(in)};
  in.answer({.body = std::move(response)});
}

void close_sequence(const Incoming& in, const rm::CloseSequence& request) {
  rm::Content response{.body = rm::CloseSequenceResponse{request.identifier}};
  if (InboundSequence* sequence = in.own_sequence(request.identifier)) {
    sequence->hear();
    sequence->close();
    response.acknowledgements.push_back(sequence->acknowledgement());
  } else if (!end_outbound(in, request.identifier, FaultKind::sequence_closed)) {
    refuse_as_unknown(in, request.identifier);
    return;
  }
  in.answer(std::move(response));
}

void terminate_sequence(const Incoming& in, const rm::TerminateSequence& request) {
  rm::Content response{.body = rm::TerminateSequenceResponse{request.identifier}};
  InboundSequence* sequence = in.own_sequence(request.identifier);
  if (sequence != nullptr) {
    sequence->terminate();
    response.acknowledgements.push_back(sequence->acknowledgement());
  } else if (!end_outbound(in, request.identifier, FaultKind::sequence_terminated)) {
    refuse_as_unknown(in, request.identifier);
    return;
  }

  if (in.spoken.dialect.rm == rm::Version::v1_1) {
    in.answer(std::move(response));
  } else if (sequence != nullptr && ends_offered_sequence_too(in, *sequence)) {
    response.body = rm::TerminateSequence{sequence->record().offered};
    in.answer(std::move(response));
  } else {
    in.respond(receipt());
  }
}

SequenceCheck check_sequence_header(const Incoming& in) {
  using enum rm::Destination::Admission;
  const rm::SequenceHeader& header = *in.content().sequence;
  InboundSequence* sequence = in.own_sequence(header.identifier);
  if (sequence == nullptr || sequence->is_terminated()) {
    refuse_as_unknown(in, header.identifier);
    return {};
  }
  sequence->hear();
  const auto refuse = [&](FaultKind kind, std::string_view why) {
    in.refuse(kind, header.identifier, fmt::format("message {} is refused: {}", header.number, why),
              sequence);
    return SequenceCheck{};
  };
  switch (sequence->destination().admit(header)) {
    case closed:
      return refuse(in.spoken.dialect.rm == rm::Version::v1_1 ? FaultKind::sequence_closed
                                                              : FaultKind::sequence_terminated,
                    "the sequence is closed");
    case past_last:
      return refuse(FaultKind::last_message_number_exceeded,
                    "no number may be higher than that of the last message");
    case rollover:
      return refuse(FaultKind::message_number_rollover, "the sequence has used up its numbers");
    case duplicate:
      ++in.endpoint().totals.duplicates;
      // Its reply acknowledged it, so that reply has not got through.
      if (OutboundSequence* replies = in.parts().outbound.find(sequence->record().reply_sequence)) {
        replies->resend_reply_to(header.number);
      }
      return {sequence, true};
    case fresh:
      break;
  }
  if (!sequence->can_hold(header.number)) {
    in.refuse_for_now(fmt::format("message {} is missing, and limits.max_held_messages ({}) wait "
                                  "behind it",
                                  sequence->destination().received().contiguous() + 1,
                                  in.runtime().settings.limits.max_held_messages),
                      sequence);
    return {};
  }
  return {sequence, false};
}

void accept_last_message(const Incoming& in) {
  if (!in.content().sequence) {  // CXF sends one with no Sequence header when it closes.
    in.respond(receipt());
    return;
  }
  const auto [sequence, is_duplicate] = check_sequence_header(in);
  if (sequence == nullptr) return;
  rm::SequenceHeader header = *in.content().sequence;
  header.last = true;
  if (!is_duplicate) sequence->accept(header, nullptr);

  if (!sequence->replays() || !sequence->record().acks_address.empty()) {
    sequence->acknowledge_one_way(in.arrival.exchange, in.spoken.dialect, true);
    return;
  }
  in.respond(control_message(in.spoken.dialect, {.sequence = sequence->last_reply(),
                                                 .acknowledgements = {sequence->acknowledgement()},
                                                 .body = rm::LastMessage{}}));
}

void answer_headers(const Incoming& in) {
  const rm::Content& content = in.content();
  if (content.ack_requests.empty()) {
    for (const rm::Acknowledgement& ack : content.acknowledgements) {
      // A target's acknowledgement may cross our TerminateSequence, which is no fault of its own.
      if (in.arrival.side == Side::caller && in.own_offering(ack.identifier) == nullptr &&
          in.own_outbound(ack.identifier) == nullptr) {
        refuse_as_unknown(in, ack.identifier);
        return;
      }
    }
    in.respond(receipt());
    return;
  }

  rm::Content response{.body = rm::HeadersOnly{}};
  for (const std::string& identifier : content.ack_requests) {
    InboundSequence* sequence = in.own_sequence(identifier);
    if (sequence == nullptr || sequence->is_terminated()) {
      refuse_as_unknown(in, identifier);
      return;
    }
    sequence->hear();
    if (content.ack_requests.size() == 1) {
      sequence->acknowledge(in.arrival.exchange, in.spoken.dialect, true);
      return;
    }
    const auto& acks = response.acknowledgements;
    if (!sequence->record().acks_address.empty()) {
      sequence->acknowledge(ExchangeId::none, in.spoken.dialect, true);
    } else if (std::ranges::find(acks, identifier, &rm::Acknowledgement::identifier) ==
               acks.end()) {
      response.acknowledgements.push_back(sequence->acknowledgement());
    }
  }
  in.respond(response.acknowledgements.empty()
                 ? receipt()
                 : control_message(in.spoken.dialect, std::move(response)));
}

}  // namespace rmproxy::core
