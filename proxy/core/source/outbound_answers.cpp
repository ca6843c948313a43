// What an outbound sequence makes of its partner's answers.
#include "proxy/core/source/outbound_sequence.h"

#include "base/log.h"
#include "proxy/core/source/ladder.h"
#include "proxy/core/source/security_context.h"
#include "proxy/core/source/sequence_scope.h"
#include "proxy/rm/codec.h"

namespace rmproxy::core {
namespace {

constexpr std::size_t max_unanswered_actions = 256;

// The back channel may carry the reply to any request, even one that we no longer know.
bool answers_another(const Answer& reply, const std::string& request_id) {
  if (!reply.is_reply || !reply.decoded->content.sequence) return false;
  const std::string& relates_to = reply.decoded->message.addressing.relates_to;
  return !relates_to.empty() && relates_to != request_id;
}

// A partner whose application failed may have counted the message's number all the same.
Ending ending_by(const Outcome& refusal) {
  return refusal.kind == Outcome::Kind::service_fault ? Ending::taken_back : Ending::refused;
}

}  // namespace

void OutboundSequence::on_creation_answer(const Answer& answer) {
  if (!creation_ || ended_) return;
  const auto [kind, cause] = creation_->on_answer(answer);
  wake();
  if (kind == SequenceCreation::Step::Kind::refused) {
    for (const QueueId id : waiting_lanes_) {
      if (Lane* lane = home_.lanes.find(id)) lane->refuse_requests(answer, cause);
    }
  } else if (kind == SequenceCreation::Step::Kind::busy) {
    wake_lanes();  // They may make do with another sequence.
  } else if (kind == SequenceCreation::Step::Kind::created) {
    home_.on_created(*this, creation_->message_id());
    creation_.reset();
    start({});
    store_record();
  }
}

void OutboundSequence::on_answer(const Step& step, Answer&& answer) {
  --open_exchanges_;
  if (ended_) return;
  wake();
  // What is set in answer to a caller's message is that caller's.
  const bool is_our_own = step.kind != Step::Kind::message || is_offered();
  if (is_our_own && keep_cookies(record_, endpoint_, answer, has_changed_credentials_)) {
    store_record();
  }
  const bool had_acknowledgement = answer.decoded && read_content(answer.decoded->content);
  const Outcome& outcome = answer.outcome;
  if (answer.decoded && answer.decoded->content.fault) {
    on_fault(answer.decoded->content.fault->kind, outcome.cause);
    if (step.kind == Step::Kind::message) {
      source_->on_failed(step, rm::Source::Failure::not_received, home_.now());
    } else {
      source_->on_answered(step, had_acknowledgement, home_.now());
    }
  } else if (step.kind == Step::Kind::message) {
    on_message_answer(step, std::move(answer), had_acknowledgement);
  } else if (outcome.kind == Outcome::Kind::taken) {
    const rm::Body* body = answer.decoded ? &answer.decoded->content.body : nullptr;
    if (body != nullptr && std::holds_alternative<rm::CloseSequenceResponse>(*body)) {
      on_confirmed(Step::Kind::close, had_acknowledgement);
    }
    source_->on_answered(step, had_acknowledgement, home_.now());
  } else if (outcome.is_refusal()) {
    // The partner does not know this step. Asking again would not help.
    if (step.kind != Step::Kind::ack_request) source_->abandon();
    source_->on_answered(step, had_acknowledgement, home_.now());
  } else {
    on_failure(step, answer);
  }
}

// WCF tears a session down as it sends the fault for an unhandled exception.
void OutboundSequence::on_reply(const soap::Message& reply) {
  if (!reply.fault ||
      std::ranges::count(reply.fault->subcodes, "InternalServiceFault", &QName::name) == 0) {
    return;
  }
  has_served_ = true;
  raise(record_.is_broken);
  close();
}

// Returns whether it acknowledges this sequence.
bool OutboundSequence::read_content(const rm::Content& content) {
  bool acknowledged = false;
  for (const rm::Acknowledgement& ack : content.acknowledgements) {
    if (ack.identifier != record_.identifier) continue;
    if (on_acknowledgement(ack)) {
      acknowledged = true;
      continue;
    }
    const CallerDialect spoken{dialect_of(record_), true};
    Outgoing fault = fault_message(spoken, rm::invalid_acknowledgement(spoken.dialect, ack), {});
    fault.to = {record_.address, record_.parameters};
    fault.headers = record_.http_headers;
    fault.cookies = record_.cookies;
    fault.context = context_of(endpoint_, record_);
    home_.outbox.send(endpoint_, record_.caller, {.message = std::move(fault)});
  }
  if (content.sequence && !is_offered()) note_numbered_reply(content);
  return acknowledged;
}

// A reply and its number commit together, as nothing comes between them.
void OutboundSequence::note_numbered_reply(const rm::Content& content) {
  PairedSequence* replies = home_.inbound.find(record_.paired);
  if (replies == nullptr || content.sequence->identifier != replies->record().identifier) return;
  if (replies->destination().admit(*content.sequence) == rm::Destination::Admission::fresh) {
    replies->accept(*content.sequence, nullptr);
  }
  // Our next request would carry the acknowledgement, but until Metro has it, Metro withholds the
  // replies to those that are on their way.
  if (!content.ack_requests.empty() && numbered_.size() > 1) replies->acknowledge_at_address(true);
}

void OutboundSequence::on_reply_to_another(const Step& step, Answer&& reply) {
  const auto request = id_in_message_id(reply.decoded->message.addressing.relates_to);
  if (request && home_.deliveries.in_memory(*request)) {
    source_->on_answered(step, false, home_.now());
  } else {
    // It may have come in place of this one's, so silence must not pass for having no reply.
    source_->on_failed(step, rm::Source::Failure::broken, home_.now());
  }
  reply.decoded->content = {};
  home_.runtime.inbox.push_back({.endpoint = record_.endpoint,
                                 .side = Side::target,
                                 .from_target = true,
                                 .decoded = std::move(*reply.decoded)});
}

void OutboundSequence::on_message_answer(const Step& step, Answer&& answer,
                                         bool had_acknowledgement) {
  using enum Outcome::Kind;
  const Instant now = home_.now();
  const Outcome& outcome = answer.outcome;
  const auto found = numbered_.find(step.number);
  if (found == numbered_.end()) {  // Another copy has been answered.
    source_->on_answered(step, had_acknowledgement, now);
    return;
  }
  const DeliveryPtr delivery = found->second;
  if (Lane* lane = callers_lane(*delivery)) lane->keep_cookies(*delivery, answer);
  home_.deliveries.note_fault_detail(*delivery, answer);
  const std::string message_id = message_id_of(*delivery);
  const bool is_numbered = answer.decoded && answer.decoded->content.sequence;
  const bool is_reply = answer.is_reply;

  if (!is_offered() && answers_another(answer, message_id)) {
    on_reply_to_another(step, std::move(answer));
    return;
  }

  const bool has_arrived = (is_reply && (is_numbered || outcome.kind == taken)) ||
                           source_->acknowledged().contains(step.number);
  const Ending ending = has_arrived ? Ending::arrived : ending_by(outcome);
  // A refusal of a copy says nothing of an earlier one whose answer was lost.
  const bool is_turned_away =
      outcome.kind == denied && !source_->earlier_copy_may_have_arrived(step.number);
  if (outcome.kind == taken) note_taken(*delivery, answer.took);

  const bool is_for_caller = delivery->is_request() &&
                             ((is_reply && has_arrived) || outcome.is_refusal() || is_turned_away);
  const Consequence consequence = consequence_of(outcome, is_for_caller, has_arrived);
  switch (consequence) {
    case Consequence::tell_caller:
      release(*delivery, ending);
      if (answer.decoded) on_reply(answer.decoded->message);
      return home_.settlement.conclude_answered(*delivery, std::move(answer),
                                                {.sequence = record_.identifier});
    case Consequence::taken:
      return source_->on_answered(step, had_acknowledgement, now);
    case Consequence::give_up:
      if (source_->earlier_copy_may_have_arrived(step.number)) ++delivery->progress.redeliveries;
      release(*delivery, ending);
      return home_.settlement.give_up(*delivery, outcome.cause);
    case Consequence::unclear:
      if (!is_reply || !has_arrived || outcome.kind != in_doubt) break;
      release(*delivery, ending);
      return home_.settlement.resolve_doubt(*delivery, Blame::receiver, outcome.cause);
    default:
      break;
  }
  note_setback(*delivery, outcome);
  const bool is_weighed = consequence == Consequence::weigh && !delivery->is_request();
  if (!is_weighed || !take_off_refused(*delivery, answer)) on_failure(step, answer);
}

void OutboundSequence::note_setback(Delivery& delivery, const Outcome& outcome) {
  home_.deliveries.note_setback(delivery, outcome.cause);
  if (outcome.kind == Outcome::Kind::denied) {
    home_.lanes.find(delivery.progress.queue)->note_denial();
  }
}

void OutboundSequence::note_taken(Delivery& delivery, Duration took) {
  delivery.refusals = {};
  endpoint_.note_success();
  if (source_->acknowledged().contiguous() >= delivery.progress.outbound_number) {
    endpoint_.note_taken(home_.now() - took);
  }
}

// False if it stays on this sequence, to be sent again. It may not for long if it holds up others.
bool OutboundSequence::take_off_refused(Delivery& delivery, const Answer& answer) {
  const Outcome& outcome = answer.outcome;
  Lane& lane = *home_.lanes.find(delivery.progress.queue);
  const Lane::Ruling ruling = lane.rule_on(delivery, answer);
  const bool steps_back = ruling == Lane::Ruling::retry;
  const bool holds_up_others = numbered_.size() > 1 || lane.oldest() != &delivery ||
                               waiting_lanes_.size() > waiting_lanes_.count(lane.id());
  if (steps_back && !(delivery.refusals.is_lasting(home_.now()) && holds_up_others &&
                      !lane.has_handed_on_after(delivery))) {
    return false;
  }
  const rm::MessageNumber number = delivery.progress.outbound_number;
  // Its going ends the sequence, which may put in doubt what the partner holds behind it.
  const bool holds_others = source_->acknowledged().highest() > number;
  const Duration base = endpoint_.policy().base_retransmission_interval;
  if (holds_others && home_.now() - base < delivery.refusals.lasting_from()) return false;
  const bool may_have_arrived = source_->earlier_copy_may_have_arrived(number);
  release(delivery, ending_by(outcome));
  if (may_have_arrived) {
    home_.settlement.resolve_doubt(delivery, Blame::receiver, outcome.cause);
  } else if (ruling == Lane::Ruling::give_up) {
    home_.settlement.give_up(delivery, outcome.cause);
  } else if (steps_back) {
    lane.pause();
    lane.requeue(delivery);
  } else {
    lane.pass_over(delivery);
  }
  return true;
}

void OutboundSequence::on_failure(const Step& step, const Answer& answer) {
  const Outcome& outcome = answer.outcome;
  using Failure = rm::Source::Failure;
  Failure failure = Failure::not_received;
  if (outcome.kind == Outcome::Kind::denied && outcome.check == Outcome::Check::none) {
    failure = Failure::denied;
  } else if (answer.contact == Contact::timed_out) {
    failure = Failure::silent;
  } else if (outcome.kind == Outcome::Kind::in_doubt) {
    failure = Failure::broken;
  }
  source_->on_failed(step, failure, home_.now());
  if (!is_polled()) {
    endpoint_.note_error(home_.now(), record_.identifier, outcome.cause);
  } else if (step.kind != Step::Kind::message || numbered_.contains(step.number)) {
    source_->on_lost();  // Its response queue has expired.
  }
}

bool OutboundSequence::on_acknowledgement(const rm::Acknowledgement& ack) {
  wake();
  if (source_->on_acknowledgement(ack, home_.now())) return true;
  endpoint_.note_error(home_.now(), record_.identifier,
                       fmt::format("the partner acknowledged message {}, which was never sent",
                                   ack.ranges.highest()));
  return false;
}

void OutboundSequence::on_confirmed(Step::Kind kind, bool had_acknowledgement) {
  source_->on_confirmed(kind, had_acknowledgement, home_.now());
  wake();
}

void OutboundSequence::on_fault(rm::FaultKind kind, const std::string& reason,
                                const Delivery* cause) {
  using enum rm::FaultKind;
  wake();
  if (kind == unknown_sequence && cause != nullptr && cause->progress.outbound == id()) {
    source_->on_turned_away(cause->progress.outbound_number);
  }
  if (source_->phase() == rm::Source::Phase::ended) return;
  if (source_->phase() == rm::Source::Phase::open) raise(record_.is_broken);
  if (source_->phase() < rm::Source::Phase::closing || !numbered_.empty()) {
    why_it_ended_ = "the partner lost or ended its sequence before acknowledging it";
    log::warning({.endpoint = record_.endpoint, .sequence = record_.identifier},
                 "the partner has ended the sequence, with {} messages unsettled: {}",
                 numbered_.size(), reason);
  }
  // While the partner still knows the sequence, closing it tells us what arrived.
  const bool is_known = kind != unknown_sequence && kind != sequence_terminated;
  is_known ? source_->abandon() : source_->on_lost();
}

// A partner that does not replay answers a repeat alike whether or not there was a reply. To call
// it a success when in doubt could hide a fault.
bool OutboundSequence::expects_reply(const std::string& action) const {
  if (endpoint_.is_known_to_reply(action)) return true;
  const PairedSequence* replies = home_.inbound.find(record_.paired);
  return replies != nullptr && !replies->destination().received().empty() &&
         !unanswered_actions_.contains(action);
}

void OutboundSequence::apply(const rm::Source::Verdict& verdict) {
  using enum rm::Source::Fate;
  const DeliveryPtr delivery = take_out(verdict.number);
  if (!delivery) return;
  if (verdict.fate == acknowledged && awaits_reply(*delivery) &&
      unanswered_actions_.size() < max_unanswered_actions) {
    unanswered_actions_.insert(delivery->message()->action);
  }
  if (verdict.fate == reply_lost ||
      (verdict.fate == acknowledged_after_loss && expects_reply(delivery->message()->action))) {
    home_.settlement.fail_in_doubt(
        *delivery, "the target received it, but its reply was lost and it does not send one again");
  } else if (verdict.fate == acknowledged || verdict.fate == acknowledged_after_loss) {
    endpoint_.note_success();
    home_.settlement.conclude_taken(*delivery, {.sequence = record_.identifier});
  } else {
    if (!source_->made_progress()) slow_down_new_sequences();
    if (verdict.fate == in_doubt) {
      raise(record_.is_broken);
      const bool was_queued = source_->acknowledged().contains(verdict.number);
      home_.settlement.resolve_doubt(
          *delivery, Blame::receiver,
          was_queued ? "the partner acknowledged it, but may still have had it waiting "
                       "when its sequence ended"
                     : why_it_ended_);
    } else {
      home_.lanes.find(delivery->progress.queue)->requeue(*delivery);
    }
  }
}

// A target that forgets each sequence at once must not be asked for more in a tight loop.
void OutboundSequence::slow_down_new_sequences() {
  if (home_.now() < endpoint_.next_sequence_at) return;
  endpoint_.next_sequence_at = endpoint_.fruitless_sequences.fail(
      home_.now(), endpoint_.policy().base_retransmission_interval);
}

}  // namespace rmproxy::core
