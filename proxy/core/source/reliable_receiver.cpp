#include "proxy/core/source/reliable_receiver.h"

#include <algorithm>

namespace rmproxy::core {
namespace {

constexpr std::size_t max_creations_at_once = 3;  // WCF lets four sessions wait to be accepted.

// A partner works through a sequence one message at a time, and one call's failure may end it for
// all. In an ordered lane a call may change sequence only if all before it are known to have run.
bool wants_idle_sequence(const Lane& lane, const Delivery& delivery) {
  const EndpointSettings& settings = lane.endpoint().settings();
  if (!delivery.is_request() || settings.keeps_session) return false;
  if (settings.sequence != SequenceScope::per_caller) return false;
  // A caller that does not wait may have made its calls one after another, and in order.
  if (!lane.is_ordered()) return delivery.is_awaited;
  return lane.active().empty() && !lane.has_sent_one_way && !lane.endpoint().replies_later();
}

bool hand_to_sequence(Lane& lane, const DeliveryPtr& delivery, OutboundSequence& sequence) {
  if (!sequence.can_take(delivery->origin.kind)) {
    sequence.wake_when_ready(lane.id());
    return false;
  }
  lane.activate(delivery);
  lane.mark_suspects();
  lane.last_sequence = sequence.id();
  lane.has_sent_one_way = lane.has_sent_one_way || !delivery->is_request();
  sequence.take(delivery);
  return true;
}

}  // namespace

bool ReliableReceiver::take(Lane& lane, const DeliveryPtr& delivery) {
  if (lane.record().kind == store::LaneKind::callbacks) {
    return hand_to_sequence(lane, delivery, *outbound_.find(lane.record().reply_sequence));
  }
  if (hand_to_target(lane, delivery)) return true;
  lane.note_waiting_for_sequence();
  return false;
}

bool ReliableReceiver::hand_to_target(Lane& lane, const DeliveryPtr& delivery) {
  if (OutboundSequence* lost = outbound_.lost_session_for(*delivery)) {
    if (lane.is_ordered() && !lane.active().empty()) return false;
    settlement_.give_up(*delivery, lost->tell_of_loss(*delivery));
    return true;
  }
  if (wants_idle_sequence(lane, *delivery)) return hand_to_idle_sequence(lane, delivery);
  OutboundSequence* sequence = outbound_.current_for(*delivery);
  if (lane.is_ordered() && !lane.active().empty()) {
    const auto is_on_it = [&](const Lane::ByPosition::value_type& entry) {
      return entry.second->state() == State::unacknowledged &&
             entry.second->progress.outbound == sequence->id();
    };
    if (sequence == nullptr || !std::ranges::all_of(lane.active(), is_on_it)) return false;
  }
  if (sequence != nullptr && sequence->is_session() && delivery->is_request() &&
      sequence->unsettled() > 0) {
    sequence->wake_on_change(lane.id());
    return false;
  }
  const bool changes_sequence = sequence == nullptr || sequence->id() != lane.last_sequence;
  if (OutboundSequence* ending = changes_sequence ? ending_predecessor(lane, *delivery) : nullptr) {
    ending->wake_when_ready(lane.id());
    return false;
  }
  return hand_to_sequence(lane, delivery,
                          sequence != nullptr ? *sequence : outbound_.open_for(*delivery));
}

bool ReliableReceiver::hand_to_idle_sequence(Lane& lane, const DeliveryPtr& delivery) {
  const EndpointSettings& settings = lane.endpoint().settings();
  std::vector<OutboundSequence*> pool = outbound_.pool_for(*delivery);
  OutboundSequence* least_busy = nullptr;
  std::size_t being_created = 0;
  for (OutboundSequence* sequence : pool) {
    being_created += sequence->source() == nullptr ? 1 : 0;
    // It may go behind one-way messages, which its caller may count on having run.
    const bool is_ready = sequence->can_take() || sequence->unsettled() > 0;
    if (is_ready && sequence->open_calls() == 0) return hand_to_sequence(lane, delivery, *sequence);
    if (sequence->can_take() &&
        (least_busy == nullptr || sequence->open_calls() < least_busy->open_calls())) {
      least_busy = sequence;
    }
  }
  const bool is_full = pool.size() >= settings.sequence_pool;
  // A reply that comes later may take days, so nothing waits for that.
  if (least_busy != nullptr && lane.endpoint().replies_later() &&
      (is_full || runtime_.now() < lane.endpoint().next_spare_at)) {
    return hand_to_sequence(lane, delivery, *least_busy);
  }
  const bool has_first = outbound_.current_for(*delivery) != nullptr;
  const bool has_one_that_works = being_created < pool.size();
  if (!has_first && (!is_full || !has_one_that_works)) {
    pool.push_back(&outbound_.open_for(*delivery));
  } else if (!is_full && has_one_that_works &&
             being_created <
                 std::min(max_creations_at_once, lane.is_ordered() ? 1 : lane.waiting().size())) {
    pool.push_back(&outbound_.open_spare_for(*delivery));
    lane.wake();
  }
  for (OutboundSequence* sequence : pool) sequence->wake_on_change(lane.id());
  return false;
}

// A partner with a backlog can keep two sequences in order only if the first has ended before the
// second begins.
OutboundSequence* ReliableReceiver::ending_predecessor(const Lane& lane,
                                                       const Delivery& delivery) const {
  using Phase = rm::Source::Phase;
  const bool is_known = lane.last_sequence != SequenceId{};
  OutboundSequence* previous =
      is_known ? outbound_.find(lane.last_sequence) : outbound_.latest_for(delivery);
  if (!lane.is_ordered() || previous == nullptr || previous->source() == nullptr) return nullptr;
  const Phase phase = previous->source()->phase();
  const bool is_ending = phase != Phase::open && phase != Phase::ended;
  return is_ending && (is_known || previous->unsettled() == 0) ? previous : nullptr;
}

void ReliableReceiver::on_retired(const Lane& lane) {
  if (lane.record().kind != store::LaneKind::sequence) return;
  OutboundSequence* session = outbound_.find(lane.last_sequence);
  if (session != nullptr && session->is_session()) session->end_session();
}

}  // namespace rmproxy::core
