#include "proxy/core/ingress/reception.h"

#include <algorithm>

#include "base/log.h"
#include "proxy/core/ingress/admission.h"
#include "proxy/core/ingress/reply_matching.h"
#include "proxy/core/ingress/sequence_control.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/rm/codec.h"
#include "proxy/soap/namespaces.h"

namespace rmproxy::core {
namespace {

// False if the message has been refused.
bool take_acknowledgements(const Incoming& in) {
  for (const rm::Acknowledgement& ack : in.content().acknowledgements) {
    InboundSequence* requests = in.own_offering(ack.identifier);
    // Then the fault is ours, and the caller is told that its sequence has ended.
    const bool is_excused = requests != nullptr && requests->has_forgotten_replies(ack);
    bool is_valid = true;
    if (OutboundSequence* sequence = in.own_outbound(ack.identifier)) {
      is_valid = sequence->on_acknowledgement(ack);
    } else if (requests != nullptr) {
      is_valid = !requests->replays() || requests->on_replies_acknowledged(ack);
    }
    if (!is_valid && !is_excused) {
      in.refuse(rm::invalid_acknowledgement(in.spoken.dialect, ack));
      return false;
    }
  }
  return true;
}

// The answer to a CreateSequence of ours, when it comes to our address.
bool take_creation_answer(Incoming& in) {
  if (in.arrival.side != Side::target) return false;
  OutboundSequence* sequence = in.parts().outbound.find_asking(in.message().addressing.relates_to);
  if (sequence == nullptr || &sequence->endpoint() != &in.endpoint()) return false;
  const int status = in.message().fault ? 500 : 200;
  sequence->on_creation_answer(
      {.outcome = in.arrival.outcome, .decoded = in.arrival.decoded, .passed = {.status = status}});
  in.respond(receipt());
  return true;
}

void take_sequence_fault(const Incoming& in) {
  const rm::SequenceFault& fault = *in.content().fault;
  const std::string reason = in.message().fault ? in.message().fault->reason : std::string();
  const Recipients& parts = in.parts();
  OutboundSequence* outbound = in.own_outbound(fault.identifier);
  const std::string& relates_to = in.message().addressing.relates_to;
  DeliveryPtr sent =
      parts.deliveries.in_memory(id_in_message_id(relates_to).value_or(DeliveryId{}));
  if (sent && !is_same_secret(message_id_of(*sent), relates_to)) sent.reset();
  if (outbound == nullptr && sent) outbound = parts.outbound.find(sent->progress.outbound);
  if (outbound != nullptr && !may_reach(in.shown_context(), outbound->record().context)) {
    outbound = nullptr;
  }
  InboundSequence* inbound = in.own_sequence(fault.identifier);
  if (inbound == nullptr && outbound == nullptr) {
    inbound = in.own_offering(fault.identifier);
  }

  if (outbound != nullptr) {
    outbound->on_fault(fault.kind, reason, sent.get());
  } else if (inbound != nullptr && !inbound->is_terminated()) {
    log::warning({.endpoint = in.endpoint().name(), .sequence = inbound->record().identifier},
                 "the partner has ended the sequence with a fault: {}", reason);
    inbound->terminate();
  }
  in.respond(receipt());
}

void take_confirmation(const Incoming& in, rm::Source::Step::Kind kind,
                       const std::string& identifier) {
  if (OutboundSequence* sequence = in.own_outbound(identifier)) {
    const auto& acks = in.content().acknowledgements;
    sequence->on_confirmed(
        kind, std::ranges::find(acks, identifier, &rm::Acknowledgement::identifier) != acks.end());
  }
  in.respond(receipt());
}

void take_poll(const Incoming& in, const rm::MakeConnection& poll) {
  if (!poll.address.empty()) {
    in.parts().outbox.answer_poll(in.endpoint(), in.caller, poll.address, in.arrival.exchange,
                                  in.shown_context());
    return;
  }
  in.refuse(rm::unsupported_selection({std::string(soap::ns::rm11), "Identifier"}));
}

struct Sorter {
  Incoming& in;

  void operator()(const rm::Application& /*body*/) const {
    if (in.content().fault) {
      take_sequence_fault(in);
    } else if (in.arrival.side == Side::target) {
      match_reply(std::move(in));
    } else {
      admit(std::move(in));
    }
  }
  void operator()(const rm::HeadersOnly& /*body*/) const { answer_headers(in); }
  void operator()(const rm::LastMessage& /*body*/) const { accept_last_message(in); }
  void operator()(const rm::CreateSequence& body) const {
    if (!in.refuse_stranger("open a sequence here")) create_sequence(in, body);
  }
  void operator()(const rm::CloseSequence& body) const { close_sequence(in, body); }
  void operator()(const rm::TerminateSequence& body) const { terminate_sequence(in, body); }
  void operator()(const rm::MakeConnection& body) const {
    if (!in.refuse_stranger("poll here")) take_poll(in, body);
  }
  // One that nobody waits for any more.
  void operator()(const rm::CreateSequenceResponse& /*body*/) const { in.respond(receipt()); }
  void operator()(const rm::CloseSequenceResponse& body) const {
    take_confirmation(in, rm::Source::Step::Kind::close, body.identifier);
  }
  void operator()(const rm::TerminateSequenceResponse& body) const {
    take_confirmation(in, rm::Source::Step::Kind::terminate, body.identifier);
  }
};

}  // namespace

void receive(const Recipients& parts, Arrival&& arrival) {
  Incoming in(parts, std::move(arrival));
  if (in.arrival.side == Side::caller && times_via(in.arrival.headers, in.endpoint().via()) > 0) {
    in.refuse({.reason = fmt::format("this message has passed through endpoint '{}' before; its "
                                     "target leads back to it",
                                     in.endpoint().shown_name)});
    return;
  }
  if (!take_creation_answer(in) && take_acknowledgements(in)) {
    std::visit(Sorter{in}, in.content().body);
  }
}

}  // namespace rmproxy::core
