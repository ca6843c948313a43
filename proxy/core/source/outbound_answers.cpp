// What an outbound sequence makes of its partner's answers.
#include "base/log.h"
#include "proxy/core/runtime/cookies.h"
#include "proxy/core/egress/outbox.h"
#include "proxy/core/destination/inbound_sequences.h"
#include "proxy/core/source/lanes.h"
#include "proxy/core/source/outbound_sequence.h"
#include "proxy/core/source/outbound_sequences.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/core/ingress/reception.h"
#include "proxy/core/source/settlement.h"
#include "proxy/rm/codec.h"

namespace rmproxy::core {
namespace {

constexpr std::size_t max_unanswered_actions = 256;

// The back channel may carry the reply to any request, even one that we no longer know.
bool answers_another(const Answer& reply, const std::string& request_id) {
  const std::string& relates_to = reply.decoded->message.addressing.relates_to;
  return !relates_to.empty() && relates_to != request_id;
}

bool is_refusal(const Judgement& judgement) {
  return judgement.kind == Judgement::Kind::bad_message ||
         judgement.kind == Judgement::Kind::service_fault;
}

// A partner whose application failed may have counted the message's number all the same.
Ending ending_by(const Judgement& refusal) {
  return refusal.kind == Judgement::Kind::service_fault ? Ending::taken_back : Ending::refused;
}

// Whether it is a message from the application, rather than a bare acknowledgement in some form.
bool is_application_reply(const Answer& answer, const std::string& request_id) {
  if (!answer.decoded || !std::holds_alternative<rm::Application>(answer.decoded->content.body)) {
    return false;
  }
  const soap::Message& message = answer.decoded->message;
  return answer.decoded->content.sequence || !message.body_element.name.empty() ||
         (answer.response.status == 200 && message.addressing.relates_to == request_id);
}

}  // namespace

void OutboundSequence::on_creation_answer(const Answer& answer) {
  if (!creation_ || ended_) return;
  const SequenceCreation::Outcome outcome = creation_->on_answer(answer);
  wake();
  if (outcome.kind == SequenceCreation::Outcome::Kind::refused) {
    for (const QueueId id : waiting_lanes_) {
      if (Lane* lane = context_.lanes->find(id)) lane->refuse_requests(answer, outcome.cause);
    }
  } else if (outcome.kind == SequenceCreation::Outcome::Kind::busy) {
    wake_lanes();  // They may make do with another sequence.
  } else if (outcome.kind == SequenceCreation::Outcome::Kind::created) {
    context_.outbound->on_created(*this, creation_->message_id());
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
  const Judgement judgement = judge(answer, endpoint_.settings().success);
  if (answer.decoded && answer.decoded->content.fault) {
    on_fault(answer.decoded->content.fault->kind, judgement.cause);
    if (step.kind == Step::Kind::message) {
      source_->on_failed(step, rm::Source::Failure::not_received, context_.now());
    } else {
      source_->on_answered(step, had_acknowledgement, context_.now());
    }
  } else if (step.kind == Step::Kind::message) {
    on_message_answer(step, std::move(answer), had_acknowledgement);
  } else if (judgement.kind == Judgement::Kind::taken) {
    const rm::Body* body = answer.decoded ? &answer.decoded->content.body : nullptr;
    if (body != nullptr && std::holds_alternative<rm::CloseSequenceResponse>(*body)) {
      on_confirmed(Step::Kind::close, had_acknowledgement);
    }
    source_->on_answered(step, had_acknowledgement, context_.now());
  } else if (is_refusal(judgement)) {
    // The partner does not know this step. Asking again would not help.
    if (step.kind != Step::Kind::ack_request) source_->abandon();
    source_->on_answered(step, had_acknowledgement, context_.now());
  } else {
    on_failure(step, answer, judgement);
  }
}

// WCF tears a session down as it sends the fault for an unhandled exception.
void OutboundSequence::on_reply(const soap::Message& reply) {
  if (!reply.fault ||
      std::ranges::count(reply.fault->subcodes, "InternalServiceFault", &soap::QName::name) == 0) {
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
    fault.http_headers = to_headers(record_.http_headers);
    add_cookies(fault.http_headers, record_.cookies);
    context_.courier->send(endpoint_, record_.caller, {.message = std::move(fault)});
  }
  if (content.sequence && !is_offered()) note_numbered_reply(content);
  return acknowledged;
}

// A reply and its number commit together, as nothing comes between them.
void OutboundSequence::note_numbered_reply(const rm::Content& content) {
  InboundSequence* replies = context_.inbound->find(record_.paired);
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
  if (request && context_.deliveries->in_memory(*request)) {
    source_->on_answered(step, false, context_.now());
  } else {
    // It may have come in place of this one's, so silence must not pass for having no reply.
    source_->on_failed(step, rm::Source::Failure::broken, context_.now());
  }
  reply.decoded->content = {};
  receive(context_, {.endpoint = record_.endpoint,
                     .side = Side::target,
                     .from_target = true,
                     .headers = std::move(reply.response.headers),
                     .decoded = std::move(*reply.decoded)});
}

void OutboundSequence::on_message_answer(const Step& step, Answer&& answer,
                                         bool had_acknowledgement) {
  using enum Judgement::Kind;
  const Instant now = context_.now();
  const Judgement judgement = judge(answer, endpoint_.settings().success);
  const auto found = numbered_.find(step.number);
  if (found == numbered_.end()) {  // Another copy has been answered.
    source_->on_answered(step, had_acknowledgement, now);
    return;
  }
  const DeliveryPtr delivery = found->second;
  if (Lane* lane = callers_lane(*delivery)) lane->keep_cookies(*delivery, answer);
  const std::string message_id = message_id_of(*delivery);
  const bool is_numbered = answer.decoded && answer.decoded->content.sequence;
  const bool is_reply = is_application_reply(answer, message_id);

  if (is_reply && is_numbered && !is_offered() && answers_another(answer, message_id)) {
    on_reply_to_another(step, std::move(answer));
    return;
  }

  const bool has_arrived = (is_reply && (is_numbered || judgement.kind == taken)) ||
                           source_->acknowledged().contains(step.number);
  const Ending ending = has_arrived ? Ending::arrived : ending_by(judgement);
  // A refusal of a copy says nothing of an earlier one whose answer was lost.
  const bool is_turned_away =
      judgement.kind == denied && !source_->earlier_copy_may_have_arrived(step.number);
  if (judgement.kind == taken) note_taken(*delivery, answer.took);

  if (delivery->is_request() &&
      ((is_reply && has_arrived) || is_refusal(judgement) || is_turned_away)) {
    release(*delivery, ending);
    if (answer.decoded) on_reply(answer.decoded->message);
    conclude_answered(context_, *delivery, std::move(answer));
  } else if (judgement.kind == taken) {
    source_->on_answered(step, had_acknowledgement, now);
  } else if (is_reply && has_arrived && judgement.kind == in_doubt) {
    release(*delivery, ending);
    resolve_doubt(context_, *delivery, Blame::receiver, judgement.cause);
  } else {
    on_setback(step, *delivery, answer, judgement, has_arrived);
  }
}

void OutboundSequence::note_taken(Delivery& delivery, Duration took) {
  delivery.refusals = {};
  endpoint_.note_success();
  if (source_->acknowledged().contiguous() >= delivery.progress.outbound_number) {
    endpoint_.note_taken(context_.now() - took);
  }
}

void OutboundSequence::on_setback(const Step& step, Delivery& delivery, const Answer& answer,
                                  const Judgement& judgement, bool has_arrived) {
  if (is_refusal(judgement) && (has_arrived || judgement.is_against_message())) {
    if (source_->earlier_copy_may_have_arrived(step.number)) ++delivery.progress.redeliveries;
    release(delivery, has_arrived ? Ending::arrived : ending_by(judgement));
    give_up(context_, delivery, judgement.cause);
    return;
  }
  context_.deliveries->note_setback(delivery, judgement.cause);
  if (judgement.kind == Judgement::Kind::denied) {
    context_.lanes->find(delivery.progress.queue)->note_denial();
  }
  if (has_arrived || !take_off_refused(delivery, judgement, answer.took)) {
    on_failure(step, answer, judgement);
  }
}

// False if it stays on this sequence, to be sent again. It may not for long if it holds up others.
bool OutboundSequence::take_off_refused(Delivery& delivery, const Judgement& judgement,
                                        Duration took) {
  if (judgement.check != Judgement::Check::other_messages || delivery.is_request()) return false;
  Lane& lane = *context_.lanes->find(delivery.progress.queue);
  const Lane::Ruling ruling = lane.rule_on(delivery, judgement, took);
  const bool steps_back = ruling == Lane::Ruling::retry;
  const bool holds_up_others = numbered_.size() > 1 || lane.oldest() != &delivery ||
                               waiting_lanes_.size() > waiting_lanes_.count(lane.id());
  if (steps_back && !(delivery.refusals.is_lasting(context_.now()) && holds_up_others &&
                      !lane.has_handed_on_after(delivery))) {
    return false;
  }
  const rm::MessageNumber number = delivery.progress.outbound_number;
  // Its going ends the sequence, which may put in doubt what the partner holds behind it.
  const bool holds_others = source_->acknowledged().highest() > number;
  const Duration base = endpoint_.policy().base_retransmission_interval;
  if (holds_others && context_.now() - base < delivery.refusals.lasting_from()) return false;
  const bool may_have_arrived = source_->earlier_copy_may_have_arrived(number);
  release(delivery, ending_by(judgement));
  if (may_have_arrived) {
    resolve_doubt(context_, delivery, Blame::receiver, judgement.cause);
  } else if (ruling == Lane::Ruling::give_up) {
    give_up(context_, delivery, judgement.cause);
  } else {
    steps_back ? lane.step_back(delivery) : lane.pass_over(delivery);
  }
  return true;
}

void OutboundSequence::on_failure(const Step& step, const Answer& answer,
                                  const Judgement& judgement) {
  using Failure = rm::Source::Failure;
  Failure failure = Failure::not_received;
  if (judgement.kind == Judgement::Kind::denied && judgement.check == Judgement::Check::none) {
    failure = Failure::denied;
  } else if (answer.failure && answer.failure->kind == http::Failure::Kind::timed_out) {
    failure = Failure::silent;
  } else if (judgement.kind == Judgement::Kind::in_doubt) {
    failure = Failure::broken;
  }
  source_->on_failed(step, failure, context_.now());
  if (!is_polled()) {
    endpoint_.note_error(context_.now(), record_.identifier, judgement.cause);
  } else if (step.kind != Step::Kind::message || numbered_.contains(step.number)) {
    source_->on_lost();  // Its response queue has expired.
  }
}

bool OutboundSequence::on_acknowledgement(const rm::Acknowledgement& ack) {
  wake();
  if (source_->on_acknowledgement(ack, context_.now())) return true;
  endpoint_.note_error(context_.now(), record_.identifier,
                       fmt::format("the partner acknowledged message {}, which was never sent",
                                   ack.ranges.highest()));
  return false;
}

void OutboundSequence::on_confirmed(Step::Kind kind, bool had_acknowledgement) {
  source_->on_confirmed(kind, had_acknowledgement, context_.now());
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
  const InboundSequence* replies = context_.inbound->find(record_.paired);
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
    fail_in_doubt(context_, *delivery,
                  "the target received it, but its reply was lost and it does not send one again");
  } else if (verdict.fate == acknowledged || verdict.fate == acknowledged_after_loss) {
    endpoint_.note_success();
    conclude_taken(context_, *delivery);
  } else {
    if (!source_->made_progress()) slow_down_new_sequences();
    if (verdict.fate == in_doubt) {
      raise(record_.is_broken);
      const bool was_queued = source_->acknowledged().contains(verdict.number);
      resolve_doubt(context_, *delivery, Blame::receiver,
                    was_queued ? "the partner acknowledged it, but may still have had it waiting "
                                 "when its sequence ended"
                               : why_it_ended_);
    } else {
      context_.lanes->find(delivery->progress.queue)->requeue(*delivery);
    }
  }
}

// A target that forgets each sequence at once must not be asked for more in a tight loop.
void OutboundSequence::slow_down_new_sequences() {
  if (context_.now() < endpoint_.next_sequence_at) return;
  endpoint_.next_sequence_at = endpoint_.fruitless_sequences.fail(
      context_.now(), endpoint_.policy().base_retransmission_interval);
}

}  // namespace rmproxy::core
