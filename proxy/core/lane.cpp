#include "proxy/core/lane.h"

#include <algorithm>

#include "base/log.h"
#include "proxy/core/courier.h"
#include "proxy/core/lanes.h"
#include "proxy/core/message_box.h"
#include "proxy/core/outbound_sequences.h"
#include "proxy/core/passed_headers.h"
#include "proxy/core/polls.h"
#include "proxy/core/settlement.h"
#include "proxy/core/waiters.h"

namespace rmproxy::core {
namespace {

constexpr std::size_t max_waiting_in_memory = 256;
constexpr std::size_t page_deliveries = 64;
constexpr std::uint64_t page_bytes = 1 << 20;
constexpr Duration idle_lane_lifetime{60'000};

struct Page {
  std::vector<store::Loaded> loaded;
  bool is_last = false;
};

Page read_page(store::Reader& reader, const store::Span& span) {
  std::vector<store::Delivery> rows = reader.deliveries(span);
  Page page;
  std::uint64_t bytes = 0;
  for (store::Delivery& row : rows) {
    if (bytes > page_bytes) break;
    bytes += row.origin.size;
    MessagePtr message = reader.message(row.origin.message);
    page.loaded.push_back({std::move(row), std::move(message)});
  }
  page.is_last = page.loaded.size() == rows.size() && rows.size() < span.limit;
  return page;
}

Outgoing plain_message(Context& context, const Delivery& delivery) {
  Endpoint& endpoint = delivery.endpoint();
  const store::Message& message = *delivery.message();
  if (delivery.origin.kind == Kind::reply) {
    return delivery_message(voice_of(delivery.origin).dialect, delivery, message);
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

}  // namespace

Lane::Lane(Context& context, store::Lane record, std::int64_t last_position)
    : Actor(context.scheduler),
      context_(context),
      endpoint_(context.endpoint(record.endpoint)),
      record_(std::move(record)),
      last_position_(last_position),
      last_used_(context.now()) {}

bool Lane::is_ordered() const {
  return endpoint_.policy().in_order &&
         (record_.kind == store::LaneKind::sequence || record_.kind == store::LaneKind::one_way);
}

const Delivery* Lane::oldest() const {
  const Queue& queue =
      waiting_.empty() || (!active_.empty() && active_.begin()->first < waiting_.begin()->first)
          ? active_
          : waiting_;
  return queue.empty() ? nullptr : queue.begin()->second.get();
}

void Lane::append(Delivery& delivery) {
  const bool stays_in_memory = !has_more_on_disk() && delivery.message() &&
                               (waiting_.empty() || (waiting_.size() < max_waiting_in_memory &&
                                                     context_.deliveries->has_room()));
  last_position_ = context_.ids.next();
  context_.deliveries->set_state(delivery, State::queued);
  context_.deliveries->place(delivery, id(), last_position_);
  if (stays_in_memory) {
    waiting_.emplace_hint(waiting_.end(), last_position_, delivery.shared_from_this());
    loaded_to_ = last_position_;
  }
  last_used_ = delivery.progress.changed_at;
  expired_because_.clear();
  wake();
}

void Lane::adopt(const DeliveryPtr& delivery) {
  const std::int64_t position = delivery->progress.position;
  if (delivery->progress.queue != id() || active_.contains(position)) return;
  (delivery->state() == State::queued ? waiting_ : active_).emplace(position, delivery);
}

void Lane::activate(const DeliveryPtr& delivery) {
  active_.insert(waiting_.extract(delivery->progress.position));
}

void Lane::requeue(Delivery& delivery) {
  context_.deliveries->set_state(delivery, State::queued);
  waiting_.insert(active_.extract(delivery.progress.position));
  wake();
}

void Lane::stop_at(Delivery& delivery, State state, std::string cause) {
  if (!is_ordered()) {
    context_.deliveries->set_aside(delivery, state, std::move(cause));
    return;
  }
  context_.deliveries->note_setback(delivery, std::move(cause));
  context_.deliveries->set_state(delivery, state);
  active_.insert(waiting_.extract(delivery.progress.position));
  log::error({.endpoint = record_.endpoint, .message = to_string(delivery.id())},
             "its lane waits until an operator retries or discards it: {}",
             delivery.progress.cause);
}

void Lane::release(const Delivery& delivery) {
  if (active_.erase(delivery.progress.position) == 0) waiting_.erase(delivery.progress.position);
  if (suspect_.get() == &delivery) suspect_.reset();
  wake();
}

void Lane::end_sequence() {
  if (record_.ended_at != 0) return;
  record_.ended_at = context_.ids.next();
  context_.journal.write(record_);
  context_.lanes->on_ended(*this);
  wake();
}

void Lane::retry_now() {
  backoff_.reset();
  retry_at_ = {};
  wake();
}

void Lane::refuse_requests(const Answer& answer, const std::string& cause) {
  for (const auto& [position, delivery] : Queue(waiting_)) {
    if (delivery->is_request()) {
      conclude_refused(context_, *delivery, answer, cause);
    } else if (is_ordered()) {
      return;
    }
  }
}

void Lane::expire(const std::string& cause) {
  expired_because_ = cause;
  wake();
}

void Lane::advance() {
  if (retired_) return;
  if (waiting_.empty() || waiting_.begin()->first > loaded_to_ ||
      (suspect_ && waiting_.size() < 2)) {
    load_more();
  }
  if (suspect_ && waiting_.size() < 2 && active_.empty() && !has_more_on_disk()) suspect_.reset();
  if (is_empty()) {
    retire_if_idle();
    return;
  }
  if (!endpoint_.is_sending() || context_.stopping || context_.lanes->is_behind_ended(*this))
    return;
  if (context_.now() < retry_at_ && expired_because_.empty()) {
    wake_by(retry_at_);
    return;
  }
  while (const DeliveryPtr delivery = next_up()) {
    if (!hand_on(delivery)) return;
  }
  if (waiting_.empty()) load_more();
}

void Lane::load_more() {
  if (loading_ || !has_more_on_disk()) return;
  loading_ = true;
  const store::Span span{.queue = id(),
                         .after = loaded_to_,
                         .up_to = last_position_,
                         .limit = context_.deliveries->has_room() ? page_deliveries : 1};
  context_.journal.read([span](store::Reader& reader) { return read_page(reader, span); },
                        [this, self = share(this), span](Page page) {
                          loading_ = false;
                          for (store::Loaded& loaded : page.loaded) {
                            loaded_to_ = loaded.delivery.progress.position;
                            adopt(context_.deliveries->adopt(std::move(loaded)));
                          }
                          if (page.is_last) loaded_to_ = span.up_to;
                          wake();
                        });
}

void Lane::retire_if_idle() {
  if (record_.kind == store::LaneKind::sequence) {
    if (record_.ended_at == 0) return;
  } else if (context_.now() < last_used_ + idle_lane_lifetime) {
    wake_by(last_used_ + idle_lane_lifetime);
    return;
  }
  retired_ = true;
  context_.lanes->remove(*this);
}

DeliveryPtr Lane::next_up() const {
  auto next = waiting_.begin();
  if (next != waiting_.end() && next->second == suspect_) ++next;
  return next == waiting_.end() || next->first > loaded_to_ ? nullptr : next->second;
}

// False if the lane has to wait.
bool Lane::hand_on(const DeliveryPtr& delivery) {
  if (!expired_because_.empty()) {
    context_.deliveries->set_aside(*delivery, State::dead, expired_because_);
    return true;
  }
  if (!delivery->message()) {
    give_up(context_, *delivery, "its stored body is damaged");
    return true;
  }
  // The fate of the message that passed it was lost in a crash.
  if (std::exchange(delivery->progress.passed_over, false)) {
    give_up(context_, *delivery, std::string(delivery->progress.cause));
    return true;
  }
  if (!context_.waiters->is_awaited(delivery->id()) && try_to_withdraw(context_, *delivery)) {
    return true;
  }

  if (record_.kind == store::LaneKind::callbacks) {
    OutboundSequence* offered = context_.outbound->find(record_.reply_sequence);
    return offered != nullptr && offered->is_open() ? hand_to_sequence(delivery, *offered)
                                                    : send_plain(delivery);
  }
  if (endpoint_.settings().publishes) return context_.box->route(delivery);
  const Operation* operation = endpoint_.operation_for(delivery->message()->action);
  const Send send =
      operation != nullptr && operation->send ? *operation->send : endpoint_.settings().send;
  return send == Send::plain ? send_plain(delivery) : hand_on_reliably(delivery);
}

bool Lane::hand_on_reliably(const DeliveryPtr& delivery) {
  if (suspect_) judge_suspect(true);
  OutboundSequence* sequence = context_.outbound->current_for(*delivery);
  if (is_ordered() && !active_.empty()) {
    const auto is_on_it = [&](const Queue::value_type& entry) {
      return entry.second->state() == State::unacknowledged &&
             entry.second->progress.outbound == sequence->id();
    };
    if (sequence == nullptr || !std::ranges::all_of(active_, is_on_it)) return false;
  }
  const bool changes_sequence = sequence == nullptr || sequence->id() != last_sequence_;
  if (OutboundSequence* ending = changes_sequence ? ending_predecessor(*delivery) : nullptr) {
    ending->wake_when_ready(id());
    return false;
  }
  return hand_to_sequence(delivery,
                          sequence != nullptr ? *sequence : context_.outbound->open_for(*delivery));
}

// A partner with a backlog can keep two sequences in order only if the first has ended before the
// second begins.
OutboundSequence* Lane::ending_predecessor(const Delivery& delivery) const {
  using Phase = rm::Source::Phase;
  const bool is_known = last_sequence_ != SequenceId{};
  OutboundSequence* previous =
      is_known ? context_.outbound->find(last_sequence_) : context_.outbound->latest_for(delivery);
  if (!is_ordered() || previous == nullptr || previous->source() == nullptr) return nullptr;
  const Phase phase = previous->source()->phase();
  const bool is_ending = phase != Phase::open && phase != Phase::ended;
  return is_ending && (is_known || previous->unsettled() == 0) ? previous : nullptr;
}

bool Lane::hand_to_sequence(const DeliveryPtr& delivery, OutboundSequence& sequence) {
  if (!sequence.can_take()) {
    sequence.wake_when_ready(id());
    return false;
  }
  activate(delivery);
  last_sequence_ = sequence.id();
  sequence.take(delivery);
  return true;
}

bool Lane::send_plain(const DeliveryPtr& delivery) {
  // While the receiver is failing, one message at a time finds out whether it is back.
  const bool one_at_a_time = is_ordered() || backoff_.failures() > 0;
  if (active_.size() >= (one_at_a_time ? 1 : endpoint_.policy().window)) return false;
  activate(delivery);
  if (suspect_ && !std::exchange(suspect_->progress.passed_over, true)) {
    context_.deliveries->touch(*suspect_);
  }

  Dispatch dispatch{.message = plain_message(context_, *delivery),
                    .timeout = patience_for(*delivery),
                    .on_answer = [self = share(this), delivery](Answer&& answer) {
                      self->on_plain_answer(*delivery, std::move(answer));
                    }};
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

void Lane::on_plain_answer(Delivery& delivery, Answer&& answer) {
  using enum Judgement::Kind;
  // Its reply may have overtaken this answer, or an operator may have discarded it.
  if (delivery.progress.queue != id() || !active_.contains(delivery.progress.position)) return;
  const Judgement judgement = judge(answer);
  const bool was_answered = !answer.failure;
  const bool went_well = judgement.kind == taken || judgement.kind == bad_message ||
                         (was_answered && delivery.is_request());
  if (went_well) {
    backoff_.reset();
    endpoint_.note_success();
  }
  if (suspect_) judge_suspect(went_well || judgement.kind == in_doubt);

  if (was_answered && delivery.is_request()) {
    // A fault is the application's answer; anything else that is no success is a failure.
    if (judgement.kind == denied || judgement.kind == not_taken || judgement.kind == in_doubt) {
      endpoint_.note_error(context_.now(), {}, judgement.cause);
    }
    conclude_answered(context_, delivery, std::move(answer));
  } else if (judgement.kind == taken) {
    conclude_taken(context_, delivery);
  } else if (judgement.kind == bad_message) {
    give_up(context_, delivery, judgement.cause);
  } else if (judgement.kind == service_fault) {
    on_service_fault(delivery, judgement.cause);
  } else if (judgement.kind == in_doubt) {
    back_off(judgement);
    resolve_doubt(context_, delivery, Blame::receiver, judgement.cause);
  } else {
    retry_later(delivery, judgement);
  }
}

void Lane::judge_suspect(bool is_overtaken) {
  const DeliveryPtr suspect = std::exchange(suspect_, nullptr);
  suspect->service_faults = 0;
  suspect->progress.passed_over = false;
  context_.deliveries->touch(*suspect);
  if (is_overtaken) give_up(context_, *suspect, std::string(suspect->progress.cause));
}

void Lane::on_service_fault(Delivery& delivery, const std::string& cause) {
  back_off({Judgement::Kind::service_fault,
            fmt::format("message {}: {}", to_string(delivery.id()), cause)});
  context_.deliveries->note_setback(delivery, cause);
  requeue(delivery);
  if (!has_faulted_for_long(context_, delivery)) return;
  const bool has_next = waiting_.size() > 1 || has_more_on_disk();
  const bool is_first = waiting_.begin()->second.get() == &delivery;
  if (has_next && is_first && !endpoint_.settings().stop_on_failure) {
    suspect_ = delivery.shared_from_this();
    retry_at_ = {};
  } else if (is_first && !std::exchange(endpoint_.faults_everything, true)) {
    give_up(context_, delivery, cause);
    retry_now();
  }
}

void Lane::retry_later(Delivery& delivery, const Judgement& judgement) {
  back_off(judgement);
  context_.deliveries->note_setback(delivery, judgement.cause);
  requeue(delivery);
}

void Lane::back_off(const Judgement& judgement) {
  const Instant now = context_.now();
  const Duration base = endpoint_.policy().base_retransmission_interval;
  if (judgement.kind == Judgement::Kind::denied) {
    backoff_.fail(now, base);
    retry_at_ = now + base;
  } else if (now >= retry_at_) {  // Exchanges that fail together count as one failure.
    retry_at_ = backoff_.fail(now, base);
  }
  endpoint_.note_error(now, {}, judgement.cause);
}

}  // namespace rmproxy::core
