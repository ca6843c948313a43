#include "proxy/core/source/lane.h"

#include <algorithm>

#include "base/log.h"
#include "proxy/core/source/expiry.h"

namespace rmproxy::core {
namespace {

constexpr std::size_t max_waiting_in_memory = 256;
constexpr std::size_t page_deliveries = 64;
constexpr std::uint64_t page_bytes = 1 << 20;
constexpr Duration idle_lane_lifetime{60'000};
constexpr std::size_t long_line = 64;
constexpr std::size_t long_line_for_sequence = 16;  // Each caller may have one.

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

}  // namespace

Lane::Lane(const LaneHome& home, store::Lane record, std::int64_t last_position)
    : Actor(home.runtime.scheduler),
      home_(home),
      endpoint_(home.runtime.endpoint(record.endpoint)),
      record_(std::move(record)),
      last_position_(last_position),
      last_used_(home.now()),
      callback_service_(home.targets.service_at(record_.address, endpoint_)) {}

bool Lane::is_ordered() const {
  return endpoint_.policy().in_order &&
         (record_.kind == store::LaneKind::sequence || record_.kind == store::LaneKind::one_way);
}

const Delivery* Lane::oldest() const {
  const ByPosition& queue =
      waiting_.empty() || (!active_.empty() && active_.begin()->first < waiting_.begin()->first)
          ? active_
          : waiting_;
  return queue.empty() ? nullptr : queue.begin()->second.get();
}

Instant Lane::next_attempt() const {
  return std::max(retry_at_, service() != nullptr ? service()->next_attempt() : Instant{});
}

void Lane::note_waiting_caller() {
  if (record_.kind != store::LaneKind::calls || !has_more_on_disk()) return;
  has_waiting_caller_ = true;
  wake();
}

void Lane::append(Delivery& delivery) {
  has_waiting_caller_ = delivery.origin.withdrawable || (has_waiting_caller_ && has_more_on_disk());
  const bool stays_in_memory =
      !has_more_on_disk() && delivery.message() &&
      (waiting_.empty() ? !should_stay_on_disk()
                        : waiting_.size() < max_waiting_in_memory && home_.deliveries.has_room());
  last_position_ = home_.runtime.ids.next();
  home_.deliveries.set_state(delivery, State::queued);
  home_.deliveries.place(delivery, id(), last_position_);
  if (stays_in_memory) {
    waiting_.emplace_hint(waiting_.end(), last_position_, delivery.shared_from_this());
    loaded_to_ = last_position_;
  }
  last_used_ = delivery.progress.changed_at;
  expired_because_.reset();
  home_.order.note_busy(record_, true);
  wake();
}

void Lane::adopt(const DeliveryPtr& delivery) {
  const std::int64_t position = delivery->progress.position;
  if (delivery->progress.queue != id() || active_.contains(position)) return;
  (delivery->state() == State::queued ? waiting_ : active_).emplace(position, delivery);
}

void Lane::activate(const DeliveryPtr& delivery) {
  active_.insert(waiting_.extract(delivery->progress.position));
  home_.order.wake_next_page_in(endpoint_);
}

void Lane::requeue(Delivery& delivery) {
  home_.deliveries.set_state(delivery, State::queued);
  waiting_.insert(active_.extract(delivery.progress.position));
  wake();
}

void Lane::stop_at(Delivery& delivery, State state, std::string cause) {
  if (!is_ordered()) {
    home_.deliveries.set_aside(delivery, state, std::move(cause));
    return;
  }
  home_.deliveries.note_setback(delivery, std::move(cause));
  home_.deliveries.set_state(delivery, state);
  active_.insert(waiting_.extract(delivery.progress.position));
  log::error({.endpoint = record_.endpoint, .message = to_string(delivery.id())},
             "its lane waits until an operator retries or discards it: {}",
             delivery.progress.cause);
}

void Lane::release(const Delivery& delivery) {
  if (active_.erase(delivery.progress.position) == 0) {
    waiting_.erase(delivery.progress.position);
  } else if (delivery.state() != State::dead && delivery.state() != State::withdrawn &&
             delivery.state() != State::expired) {
    note_overtaking(delivery);
  }
  if (delivery.state() == State::delivered) {
    backoff_.reset();
    is_denied_ = false;
  }
  wake();
}

void Lane::end_sequence() {
  if (record_.ended_at != 0) return;
  record_.ended_at = home_.runtime.ids.next();
  home_.runtime.batcher.write(record_);
  home_.order.on_ended(record_);
  wake();
}

void Lane::retry_now() {
  if (service() != nullptr) service()->retry_now();
  trials_ = {};
  reconfigure();
}

void Lane::reconfigure() {
  backoff_.reset();
  retry_at_ = {};
  wake();
}

void Lane::refuse_requests(const Answer& answer, const std::string& cause) {
  if (answer.outcome.kind == Outcome::Kind::denied) note_denial();
  for (const auto& [position, delivery] : ByPosition(waiting_)) {
    if (delivery->is_request()) {
      home_.settlement.conclude_refused(*delivery, answer, cause);
    } else if (is_ordered()) {
      return;
    }
  }
}

void Lane::expire(const std::string& cause) {
  expired_because_ = std::make_unique<const std::string>(cause);
  wake();
}

void Lane::advance() {
  if (retired_) return;
  // A lane counts the others, and not itself.
  if (std::exchange(waits_for_sequence_, false)) {
    home_.order.note_waiting_for_sequence(record_, false);
  }
  if (trial_) advance_trial();
  expire_overdue();
  if (!next_up()) load_more();
  release_followers();
  if (is_empty()) {
    home_.order.note_busy(record_, false);
    retire_if_idle();
    return;
  }
  if (!endpoint_.is_sending() || home_.runtime.stopping) return;
  if (!trial_) {
    if ((endpoint_.policy().in_order && home_.order.is_behind_ended(record_)) ||
        is_behind_earlier_credentials())
      return;
    const Instant trial_at = next_trial_at();
    if (home_.now() < trial_at) wake_by(trial_at);
    if (home_.now() < std::min(retry_at_, trial_at) && !expired_because_) {
      wake_by(retry_at_);
      return;
    }
  }
  while (const DeliveryPtr delivery = next_up()) {
    if ((trial_ && !active_.empty()) || !hand_on(delivery)) {
      expire_overdue();  // Another may now be next.
      return;
    }
  }
  load_more();
}

// Memory is short, and its turn is a long way off. A caller that waits holds its message anyway.
bool Lane::should_stay_on_disk() {
  if (home_.deliveries.has_room() || trial_ || has_waiting_caller_) return false;
  // All that it holds is overdue, and leaves memory as soon as it has been read.
  if (watches_expiry(home_.runtime, endpoint_) && record_.kind != store::LaneKind::callbacks &&
      home_.now() >= last_used_ + endpoint_.settings().expire_after) {
    return false;
  }
  // The sessions that wait may be waiting for this one to end.
  const bool has_session = endpoint_.settings().keeps_session && last_sequence != SequenceId{};
  if (!has_session && record_.kind != store::LaneKind::callbacks &&
      home_.order.waiting_for_sequence(record_, endpoint_.settings().sequence) >=
          long_line_for_sequence) {
    return true;
  }
  return !endpoint_.is_sending() ||
         (service() != nullptr && service()->in_line(has_failed_) >= long_line) ||
         (endpoint_.policy().in_order && home_.order.is_far_behind(record_));
}

void Lane::load_more() {
  if (loading_ || !has_more_on_disk()) return;
  PageIns& page_ins = home_.order.page_ins(endpoint_);
  if (!page_ins.has_room() || should_stay_on_disk()) {
    page_ins.wait(*this, home_.now());
    return;
  }
  page_ins.on_begun();
  loading_ = true;
  const store::Span span{.queue = id(),
                         .after = loaded_to_,
                         .up_to = last_position_,
                         .limit = home_.deliveries.has_room() ? page_deliveries : 1};
  home_.runtime.batcher.read([span](store::Reader& reader) { return read_page(reader, span); },
                             [this, self = share(this), span](Page page) {
                               loading_ = false;
                               home_.order.page_ins(endpoint_).on_ended();
                               for (store::Loaded& loaded : page.loaded) {
                                 loaded_to_ = loaded.delivery.progress.position;
                                 adopt(home_.deliveries.adopt(std::move(loaded)));
                               }
                               if (page.is_last) loaded_to_ = span.up_to;
                               wake();
                             });
}

// Also while it cannot send. One behind a younger message waits for that, and hand_on() checks it.
void Lane::expire_overdue() {
  if (!watches_expiry(home_.runtime, endpoint_)) return;
  while (const DeliveryPtr delivery = next_up()) {
    const Instant expiry = expiry_of(*delivery);
    if (home_.now() < expiry) return wake_by(expiry);
    home_.settlement.expire(*delivery);
  }
}

void Lane::retire_if_idle() {
  if (record_.kind == store::LaneKind::sequence) {
    if (record_.ended_at == 0) return;
  } else if (home_.now() < last_used_ + idle_lane_lifetime) {
    wake_by(last_used_ + idle_lane_lifetime);
    return;
  }
  retired_ = true;
  home_.on_retired(*this);
}

DeliveryPtr Lane::next_up() const {
  auto next = waiting_.begin();
  while (next != waiting_.end() && next->second->is_suspect) ++next;
  return next == waiting_.end() || next->first > loaded_to_ ? nullptr : next->second;
}

// False if the lane has to wait.
bool Lane::hand_on(const DeliveryPtr& delivery) {
  if (expired_because_) {
    home_.deliveries.set_aside(*delivery, State::dead, *expired_because_);
    return true;
  }
  if (!delivery->message()) {
    home_.settlement.give_up(*delivery, "its stored body is damaged");
    return true;
  }
  // The fate of the message that passed it was lost in a crash.
  if (std::exchange(delivery->progress.passed_over, false)) {
    home_.settlement.give_up(*delivery, std::string(delivery->progress.cause));
    return true;
  }
  if (!delivery->is_awaited && home_.settlement.try_to_withdraw(*delivery)) {
    return true;
  }
  if (endpoint_.settings().lets_expire() && home_.now() >= expiry_of(*delivery)) {
    home_.settlement.expire(*delivery);
    return true;
  }

  return home_.receiver_for(*this, *delivery).take(*this, delivery);
}

// One that waits for a message of its own, or for an operator, is in nobody's way.
void Lane::note_waiting_for_sequence() {
  waits_for_sequence_ = active_.empty();
  if (waits_for_sequence_) home_.order.note_waiting_for_sequence(record_, true);
}

}  // namespace rmproxy::core
