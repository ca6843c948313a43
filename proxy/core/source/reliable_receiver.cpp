// Which sequence a lane gives a message to.
#include <algorithm>

#include "proxy/core/source/lane.h"
#include "proxy/core/source/outbound_sequences.h"
#include "proxy/core/source/settlement.h"
#include "proxy/core/destination/waiters.h"

namespace rmproxy::core {
namespace {

constexpr std::size_t max_creations_at_once = 3;  // WCF lets four sessions wait to be accepted.

}  // namespace

bool Lane::hand_on_reliably(const DeliveryPtr& delivery) {
  if (OutboundSequence* lost = context_.outbound->lost_session_for(*delivery)) {
    if (is_ordered() && !active_.empty()) return false;
    give_up(context_, *delivery, lost->tell_of_loss(*delivery));
    return true;
  }
  if (wants_idle_sequence(*delivery)) return hand_to_idle_sequence(delivery);
  OutboundSequence* sequence = context_.outbound->current_for(*delivery);
  if (is_ordered() && !active_.empty()) {
    const auto is_on_it = [&](const Queue::value_type& entry) {
      return entry.second->state() == State::unacknowledged &&
             entry.second->progress.outbound == sequence->id();
    };
    if (sequence == nullptr || !std::ranges::all_of(active_, is_on_it)) return false;
  }
  if (sequence != nullptr && sequence->is_session() && delivery->is_request() &&
      sequence->unsettled() > 0) {
    sequence->wake_on_change(id());
    return false;
  }
  const bool changes_sequence = sequence == nullptr || sequence->id() != last_sequence_;
  if (OutboundSequence* ending = changes_sequence ? ending_predecessor(*delivery) : nullptr) {
    ending->wake_when_ready(id());
    return false;
  }
  return hand_to_sequence(delivery,
                          sequence != nullptr ? *sequence : context_.outbound->open_for(*delivery));
}

// A partner works through a sequence one message at a time, and one call's failure may end it for
// all. In an ordered lane a call may change sequence only if all before it are known to have run.
bool Lane::wants_idle_sequence(const Delivery& delivery) const {
  const EndpointSettings& settings = endpoint_.settings();
  if (!delivery.is_request() || settings.keeps_session) return false;
  if (settings.sequence != SequenceScope::per_caller) return false;
  // A caller that does not wait may have made its calls one after another, and in order.
  if (!is_ordered()) return context_.waiters->is_awaited(delivery.id());
  return active_.empty() && !has_sent_one_way_ && !endpoint_.replies_later();
}

bool Lane::hand_to_idle_sequence(const DeliveryPtr& delivery) {
  const EndpointSettings& settings = endpoint_.settings();
  std::vector<OutboundSequence*> pool = context_.outbound->pool_for(*delivery);
  OutboundSequence* least_busy = nullptr;
  std::size_t being_created = 0;
  for (OutboundSequence* sequence : pool) {
    being_created += sequence->source() == nullptr ? 1 : 0;
    // It may go behind one-way messages, which its caller may count on having run.
    const bool is_ready = sequence->can_take() || sequence->unsettled() > 0;
    if (is_ready && sequence->open_calls() == 0) return hand_to_sequence(delivery, *sequence);
    if (sequence->can_take() &&
        (least_busy == nullptr || sequence->open_calls() < least_busy->open_calls())) {
      least_busy = sequence;
    }
  }
  const bool is_full = pool.size() >= settings.sequence_pool;
  // A reply that comes later may take days, so nothing waits for that.
  if (least_busy != nullptr && endpoint_.replies_later() &&
      (is_full || context_.now() < endpoint_.next_spare_at)) {
    return hand_to_sequence(delivery, *least_busy);
  }
  const bool has_first = context_.outbound->current_for(*delivery) != nullptr;
  const bool has_one_that_works = being_created < pool.size();
  if (!has_first && (!is_full || !has_one_that_works)) {
    pool.push_back(&context_.outbound->open_for(*delivery));
  } else if (!is_full && has_one_that_works &&
             being_created < std::min(max_creations_at_once, is_ordered() ? 1 : waiting_.size())) {
    pool.push_back(&context_.outbound->open_spare_for(*delivery));
    wake();
  }
  for (OutboundSequence* sequence : pool) sequence->wake_on_change(id());
  return false;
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
  if (!sequence.can_take(delivery->origin.kind)) {
    sequence.wake_when_ready(id());
    return false;
  }
  activate(delivery);
  mark_suspects();
  last_sequence_ = sequence.id();
  has_sent_one_way_ = has_sent_one_way_ || !delivery->is_request();
  sequence.take(delivery);
  return true;
}

}  // namespace rmproxy::core
