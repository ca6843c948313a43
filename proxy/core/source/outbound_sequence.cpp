// An outbound sequence's life, and what it sends. What it hears is in outbound_answers.cpp.
#include "proxy/core/source/outbound_sequence.h"

#include <algorithm>

#include "proxy/core/runtime/cookies.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/core/source/expiry.h"
#include "proxy/core/source/security_context.h"
#include "proxy/core/source/sequence_scope.h"

namespace rmproxy::core {
namespace {

using Phase = rm::Source::Phase;

constexpr Duration shortest_control_timeout{5000};
constexpr Duration spare_patience{2000};
constexpr Duration longest_wait_for_ack{60'000};

Duration control_timeout(const Policy& policy) {
  return std::max(shortest_control_timeout,
                  policy.acknowledgement_interval + policy.base_retransmission_interval);
}

bool has_other_credentials(std::string_view a, std::string_view b) {
  return find_header(a, "Authorization") != find_header(b, "Authorization") ||
         find_header(a, "Cookie") != find_header(b, "Cookie");
}

}  // namespace

OutboundSequence::OutboundSequence(OutboundHome& home, store::Outbound record,
                                   const store::OutboundProgress& progress)
    : Actor(home.runtime.scheduler),
      home_(home),
      endpoint_(home.runtime.endpoint(record.endpoint)),
      record_(std::move(record)),
      callback_service_(home.targets.service_at(record_.address, endpoint_)),
      last_request_(home.now()),
      has_served_(progress.numbered > 0) {
  start(progress);
}

OutboundSequence::OutboundSequence(OutboundHome& home, store::Outbound record,
                                   const rm::Proposal& proposal)
    : Actor(home.runtime.scheduler),
      home_(home),
      endpoint_(home.runtime.endpoint(record.endpoint)),
      record_(std::move(record)),
      creation_(std::make_unique<SequenceCreation>(home.runtime, home.polls, home.inbound,
                                                   endpoint_, record_, proposal)),
      last_request_(home.now()) {}

void OutboundSequence::start(const store::OutboundProgress& progress) {
  saved_ = {static_cast<Phase>(progress.phase), progress.numbered, progress.first_hole};
  requests_ = progress.requests;
  source_.emplace(options(), saved_, home_.now(), record_.buffer_size);
  if (PairedSequence* replies = home_.inbound.find(record_.paired); replies && !is_offered()) {
    replies->pin(true);
  }
}

rm::Source::Options OutboundSequence::options() const {
  const Policy& policy = endpoint_.policy();
  return {.version = dialect_of(record_).rm,
          .acknowledgement_interval = policy.acknowledgement_interval,
          .base_retransmission_interval = policy.base_retransmission_interval,
          .inactivity_timeout = is_polled() ? home_.runtime.settings.retention.idle_response_queue
                                            : policy.inactivity_timeout,
          .exponential_backoff = policy.exponential_backoff,
          .window = policy.window,
          .acks_on_response = soap::is_anonymous(record_.acks_to),
          .watches_buffer = !is_offered(),
          .answers_after_dispatch =
              record_.paired != SequenceId{} && soap::is_anonymous(record_.reply_to),
          .is_offered = is_offered(),
          .after_gap = static_cast<rm::AfterGap>(record_.after_gap),
          .retire_at = record_.retire_at};
}

void OutboundSequence::reconfigure() {
  if (source_) source_->configure(options());
  wake();
}

void OutboundSequence::store_record() {
  home_.runtime.batcher.write(std::make_shared<const store::Outbound>(record_));
}

void OutboundSequence::save(std::vector<store::Write>& writes) {
  if (ended_) {
    writes.emplace_back(store::Erase<store::Outbound>{id()});
    writes.emplace_back(store::Erase<store::OutboundProgress>{id()});
    return;
  }
  saved_ = source_->progress();
  writes.emplace_back(store::OutboundProgress{id(), static_cast<int>(saved_.phase), saved_.numbered,
                                              saved_.first_hole, requests_});
}

bool OutboundSequence::is_polled() const {
  return soap::kind_of(record_.address) == soap::AddressKind::mailbox;
}

bool OutboundSequence::awaits_reply(const Delivery& delivery) const {
  return delivery.is_request() && soap::is_anonymous(record_.reply_to) &&
         !endpoint_.replies_later();
}

void OutboundSequence::wake_when_ready(QueueId lane) {
  wake_on_change(lane);
  if (!source_) return;
  source_->want_room(home_.now());
  if (endpoint_.is_sending()) wake_by(source_->deadline());
}

void OutboundSequence::take(const DeliveryPtr& delivery) {
  if (awaits_reply(*delivery) && record_.paired == SequenceId{}) {
    home_.settlement.give_up(
        *delivery,
        "the target declined our Offer, so it has no way to reply; if its operations are "
        "one-way, set exchange = \"one-way\"");
    return;
  }
  store::Progress& progress = delivery->progress;
  progress.outbound = id();
  progress.outbound_number =
      source_->take(awaits_reply(*delivery), delivery->origin.size, home_.now());
  home_.deliveries.set_state(*delivery, State::unacknowledged);
  numbered_.emplace_hint(numbered_.end(), progress.outbound_number, delivery);
  home_.runtime.batcher.touch(*this);
  wake();

  note_use();
  if (delivery->origin.kind == Kind::reply) {
    forget_request();
    return;
  }
  if (delivery->is_request() && !awaits_reply(*delivery)) expect_request();
  const Operation* operation =
      is_session() ? endpoint_.operation_for(delivery->message()->action) : nullptr;
  // A partner that discards a whole sequence for one gap is given none that could have a gap.
  if (endpoint_.settings().sequence == SequenceScope::per_exchange ||
      (operation != nullptr && operation->ends_session) ||
      (options().after_gap == rm::AfterGap::discards_all && !is_session())) {
    raise(record_.is_spent);
  }
  if (has_other_credentials(record_.http_headers, delivery->message()->http_headers)) {
    record_.http_headers = sequence_headers(delivery->message()->http_headers);
    has_changed_credentials_ = true;
    store_record();
  }
}

void OutboundSequence::restore(const DeliveryPtr& delivery) {
  numbered_.emplace(delivery->progress.outbound_number, delivery);
  source_->restore(delivery->progress.outbound_number, awaits_reply(*delivery),
                   delivery->origin.size);
}

bool OutboundSequence::may_have_arrived(const Delivery& delivery) const {
  return source_->may_have_arrived(delivery.progress.outbound_number);
}

void OutboundSequence::on_concluded(const Delivery& delivery, State state) {
  // The reply to a repeat may be to an earlier copy, which fills no number of this sequence.
  const bool has_arrived = state == State::replied && delivery.progress.redeliveries == 0;
  release(delivery, has_arrived ? Ending::arrived : Ending::taken_back);
  if (delivery.is_request()) forget_request();
}

DeliveryPtr OutboundSequence::take_out(rm::MessageNumber number) {
  auto entry = numbered_.extract(number);
  return entry ? std::move(entry.mapped()) : nullptr;
}

void OutboundSequence::release(const Delivery& delivery, Ending ending) {
  const rm::MessageNumber number = delivery.progress.outbound_number;
  if (!take_out(number)) return;
  if (ending == Ending::arrived) {
    source_->on_reply(number, home_.now());
  } else {
    source_->give_up(number, ending == Ending::refused);
    if (source_->phase() != Phase::open) raise(record_.is_broken);
  }
  home_.runtime.batcher.touch(*this);
  wake();
}

std::size_t OutboundSequence::open_calls() const {
  return requests_ + std::ranges::count_if(
                         numbered_, [&](const auto& entry) { return awaits_reply(*entry.second); });
}

void OutboundSequence::expect_request() {
  ++requests_;
  last_request_ = home_.now();
  home_.runtime.batcher.touch(*this);
}

void OutboundSequence::forget_request() {
  if (requests_ == 0) return;
  --requests_;
  home_.runtime.batcher.touch(*this);
  wake();
}

void OutboundSequence::retry_now() {
  source_ ? source_->resend_now() : creation_->retry_now();
  wake();
}

void OutboundSequence::resend_reply_to(rm::MessageNumber request) {
  for (const auto& [number, reply] : numbered_) {
    if (reply->origin.inbound_number == request) source_->resend_now(number);
  }
  wake();
}

void OutboundSequence::close() {
  if (source_) source_->retire();
  wake();
}

void OutboundSequence::terminate() {
  raise(record_.is_broken);
  if (source_) source_->abandon();
  wake();
}

void OutboundSequence::terminate_by(Instant time) {
  why_it_ended_ = "an operator terminated its sequence before the partner acknowledged it";
  cut_off_at_ = std::min(cut_off_at_, time);
  terminate();
}

void OutboundSequence::cut_off_if_due() {
  if (cut_off_at_ == never) return;
  home_.now() < cut_off_at_ ? wake_by(cut_off_at_) : source_->cut_off();
}

void OutboundSequence::advance() {
  if (ended_) return;
  const bool may_send = endpoint_.is_sending() && !home_.runtime.stopping;
  if (!source_) {
    if (may_send) advance_creation();
    return;
  }
  expire_overdue();
  if (may_send) {
    if (is_spare(record_)) tend_spare();
    decide_lifetime();
    Errand errand = Errand::reliable;
    const auto may_go = [&](bool is_new_message) {
      errand = open_exchanges_ > 0 && !is_new_message ? Errand::repair : Errand::reliable;
      return has_turn(errand);
    };
    while (const std::optional<Step> step = source_->next(home_.now(), may_go)) {
      // First, so that no close leaves, and no LastMessage takes a number, that a crash would undo.
      if (source_->progress() != saved_) home_.runtime.batcher.touch(*this);
      transmit(*step, errand);
    }
    wake_by(source_->deadline());
  }
  cut_off_if_due();
  heed_check();
  for (const rm::Source::Verdict& verdict : source_->take_verdicts()) apply(verdict);
  if (source_->progress() != saved_) home_.runtime.batcher.touch(*this);
  has_served_ = has_served_ || source_->made_progress();
  if (const std::uint32_t size = source_->buffer().known_size(); size > record_.buffer_size) {
    record_.buffer_size = size;
    store_record();
  }
  if (can_take(Kind::reply) || !is_open()) wake_lanes();
  if (!source_->is_finished()) return;
  home_.now() < remembered_until() ? wake_by(remembered_until()) : end();
}

// Either way the sequence ends, so that its partner does not wait for the number. Of a message that
// may have arrived, the partner then says whether it did.
void OutboundSequence::expire_overdue() {
  if (!watches_expiry(home_.runtime, endpoint_)) return;
  for (auto entry = numbered_.begin(); entry != numbered_.end();) {
    const auto [number, delivery] = *entry++;
    if (const Instant expiry = expiry_of(*delivery); home_.now() < expiry) {
      wake_by(expiry);
    } else if (source_->may_have_arrived(number)) {
      source_->forbid_resending(number);
    } else {
      release(*delivery, Ending::taken_back);
      home_.settlement.expire(*delivery);
    }
  }
}

// A caller that polls cannot be asked, so its own next message has to tell.
void OutboundSequence::check_numbering() {
  if (!is_polled()) source_->check_numbering(home_.now());
}

void OutboundSequence::heed_check() {
  using enum rm::Source::Numbering;
  const rm::Source::Numbering found = source_->numbering();
  if (found != unanswered && found != behind) return;
  source_->end_check();
  wake();
  if (is_offered()) {  // There is no other sequence to go on with.
    PairedSequence* requests = home_.inbound.find(record_.paired);
    if (found == behind && requests != nullptr) requests->on_replies_forgotten();
    return;
  }
  if (found == behind) {
    why_it_ended_ = "the store is older than what the partner has received on its sequence";
    home_.deliveries.note_going_back(endpoint_, record_.identifier, why_it_ended_);
  }
  if (is_session()) {
    raise(record_.is_broken);
    source_->retire();
  } else {
    raise(record_.is_spent);
  }
}

void OutboundSequence::advance_creation() {
  if (home_.now() < creation_->due()) {
    wake_by(creation_->due());
    return;
  }
  const bool is_wanted = std::ranges::any_of(waiting_lanes_, [this](QueueId id) {
    const Lane* lane = home_.lanes.find(id);
    return lane != nullptr && lane->has_waiting();
  });
  if (!is_wanted) {
    end();
    return;
  }
  if (!has_turn(Errand::reliable)) return;
  const std::string previous = creation_->message_id();
  Outgoing request = creation_->request();
  home_.on_asked(*this, previous, request.message_id);
  auto on_answer = [this, self = share(this), id = request.message_id,
                    turn = begin_turn(Errand::reliable, false)](const Answer& answer) {
    turn.end(answer);
    if (creation_ && creation_->is_awaiting(id)) {
      on_creation_answer(answer);
    } else if (source_ && !ended_ && keep_cookies(record_, endpoint_, answer)) {
      store_record();  // The response overtook this answer.
    }
  };
  home_.outbox.send(endpoint_, record_.caller,
                    {.message = std::move(request),
                     .timeout = control_timeout(endpoint_.policy()),
                     .on_answer = std::move(on_answer)});
}

void OutboundSequence::wake_lanes() {
  for (const QueueId id : std::exchange(waiting_lanes_, {})) home_.lanes.wake(id);
}

// A service that has run out of sessions may grant one and leave it waiting, until another ends.
void OutboundSequence::tend_spare() {
  if (!is_open() || (source_->made_progress() && open_calls() > 0)) return;
  if (home_.now() < last_request_ + spare_patience) return wake_by(last_request_ + spare_patience);
  if (open_calls() == 0) return source_->retire();
  OutboundSequence* first = home_.first_beside(*this);
  if (first != nullptr && first->unsettled() + first->open_calls() == 0) first->close();
  wake_by(home_.now() + spare_patience);
}

void OutboundSequence::decide_lifetime() {
  const PairedSequence* requests = is_offered() ? home_.inbound.find(record_.paired) : nullptr;
  if (requests != nullptr && !requests->destination().is_complete()) {
    source_->stay_open_until(never);
  } else if (requests_ > 0 ||
             (endpoint_.settings().listener && !is_offered() && !record_.is_spent)) {
    source_->stay_open_until(last_request_ + endpoint_.settings().correlation_timeout);
  } else if (is_polled()) {
    // As on the back channel, it ends with the caller's own, and without a word: a caller that is
    // leaving polls only for its last response.
    if (source_->is_idle()) source_->on_lost();
  } else if (is_offered() || record_.is_spent) {
    source_->retire();
  } else {
    source_->stay_open_until(Instant::min());
  }
}

Service* OutboundSequence::service() const {
  return is_offered() ? callback_service_.get() : endpoint_.service.get();
}

bool OutboundSequence::has_turn(Errand errand) {
  return service() == nullptr || service()->has_turn(*this, errand);
}

Turn OutboundSequence::begin_turn(Errand errand, bool is_message) {
  return service() == nullptr ? Turn{} : service()->begin(endpoint_, errand, is_message);
}

void OutboundSequence::transmit(const Step& step, Errand errand) {
  ++open_exchanges_;
  Duration timeout = control_timeout(endpoint_.policy());
  if (step.kind == Step::Kind::message) {
    const DeliveryPtr delivery = numbered_.at(step.number);
    // Its first attempt goes out with the commit that numbers it; later ones are worth no sync.
    if (delivery->progress.attempts++ == 0) home_.deliveries.touch(*delivery);
    ++endpoint_.totals.attempts;
    // A one-way message can be sent again, so a silent connection is not worth a long wait.
    timeout =
        delivery->is_request()
            ? patience_for(*delivery)
            : std::min(patience_for(*delivery),
                       longest_wait_for_ack + std::chrono::seconds(delivery->origin.size >> 20));
  }
  for (const std::string* address : {&record_.acks_to, &record_.reply_to}) {
    if (soap::kind_of(*address) != soap::AddressKind::mailbox) continue;
    home_.polls.return_address(endpoint_, {ReturnAddress::Kind::poll}, record_.caller,
                               dialect_of(record_), record_.http_headers);
  }
  home_.outbox.send(
      endpoint_, record_.caller,
      {.message = compose(step),
       .timeout = timeout,
       .on_departure =
           [this, self = share(this), step] {
             source_->on_sent(step, home_.now());
             if (endpoint_.is_sending()) wake_by(source_->deadline());
             return step.kind != Step::Kind::message || numbered_.contains(step.number);
           },
       .on_answer =
           [self = share(this), step,
            turn = begin_turn(errand, step.kind == Step::Kind::message)](Answer&& answer) {
             turn.end(answer);
             self->on_answer(step, std::move(answer));
           }});
}

Lane* OutboundSequence::callers_lane(const Delivery& delivery) const {
  const bool came_on_sequence = delivery.origin.inbound != SequenceId{} && !is_offered();
  return came_on_sequence ? home_.lanes.find(delivery.progress.queue) : nullptr;
}

Outgoing OutboundSequence::compose(const Step& step) {
  const rm::Dialect dialect = dialect_of(record_);
  const std::string& identifier = record_.identifier;
  Outgoing outgoing;
  if (step.kind == Step::Kind::message) {
    const Delivery& delivery = *numbered_.at(step.number);
    outgoing = delivery.as_outgoing(dialect);
    outgoing.content.sequence = {identifier, step.number};
    if (const Lane* lane = callers_lane(delivery)) outgoing.cookies = lane->record().cookies;
    if (delivery.origin.kind == Kind::reply && !is_offered()) {
      outgoing.to.address.clear();  // It answers the target, within this sequence's session.
      outgoing.headers = record_.http_headers;
      outgoing.marks.reset();
    }
    // A one-way message names none: given the none address, Metro discards its acknowledgement.
    if (delivery.is_request()) outgoing.reply_to = record_.reply_to;
    // Acknowledgements that go to an address are left to gather until the window wants one.
    // Metro acknowledges a resend only if it is asked to.
    const bool asks = soap::is_anonymous(record_.acks_to) || delivery.progress.attempts > 1 ||
                      source_->wants_prompt_acknowledgement() ||
                      numbered_.size() * 2 >= endpoint_.policy().window;
    if (!awaits_reply(delivery) && asks) outgoing.content.ack_requests = {identifier};
  } else {
    outgoing = control_message(dialect, rm::content_of(step, identifier));
    outgoing.message_id = home_.runtime.ids.random_urn();
    outgoing.headers = record_.http_headers;
    const bool has_response = step.kind == Step::Kind::close || step.kind == Step::Kind::terminate;
    if (has_response) outgoing.reply_to = record_.reply_to;
    // A duplex service that has lost the sequence has no other way to say so.
    if (step.kind == Step::Kind::ack_request && !is_offered() &&
        soap::kind_of(record_.acks_to) == soap::AddressKind::url) {
      outgoing.fault_to = record_.acks_to;
    }
  }
  if (outgoing.to.address.empty() && is_offered()) {
    outgoing.to = {record_.address, record_.parameters};
  }
  outgoing.cookies = with_cookies(outgoing.cookies, record_.cookies);
  outgoing.context = context_of(endpoint_, record_);

  add_paired_acknowledgement(outgoing, step);
  return outgoing;
}

void OutboundSequence::add_paired_acknowledgement(Outgoing& outgoing, const Step& step) const {
  PairedSequence* paired = home_.inbound.find(record_.paired);
  if (paired == nullptr || (is_offered() && paired->is_terminated())) return;
  rm::Acknowledgement ack = paired->acknowledgement();
  // On the back channel the offered sequence ends with ours, and the partner wants to see that.
  const bool is_ending = step.kind == Step::Kind::close || step.kind == Step::Kind::terminate;
  const bool ends_too = is_ending && soap::is_anonymous(record_.reply_to);
  ack.final = ack.final || ends_too;
  if (ack.ranges.empty() && !(ends_too && outgoing.dialect.rm == rm::Version::v1_1)) return;
  outgoing.content.acknowledgements.push_back(std::move(ack));
  if (is_offered() && step.kind == Step::Kind::message) {
    paired->on_acknowledgement_carried_to(outgoing.to);
  }
}

void OutboundSequence::end() {
  ended_ = true;
  wake_lanes();
  if (source_) {
    home_.runtime.batcher.touch(*this);
    if (source_->made_progress()) endpoint_.fruitless_sequences.reset();
  }
  if (PairedSequence* replies = home_.inbound.find(record_.paired); replies && !is_offered()) {
    replies->pin(false);
    if (soap::is_anonymous(record_.reply_to)) replies->terminate();
  }
  home_.remove(*this, creation_ ? creation_->message_id() : std::string());
}

}  // namespace rmproxy::core
