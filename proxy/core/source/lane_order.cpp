#include "proxy/core/source/lane_order.h"

#include <algorithm>

#include "proxy/core/runtime/callers.h"

namespace rmproxy::core {
namespace {

using store::LaneKind;

constexpr const char* all_callers = "\n";  // No caller is written so.

}  // namespace

LaneOrder::Caller LaneOrder::caller_of(const store::Lane& record) {
  return {record.endpoint, std::string(identity_of(record.caller))};
}

bool LaneOrder::is_behind_ended(const store::Lane& record) {
  if (successions_.empty() || record.kind != LaneKind::sequence) {
    return false;
  }
  const auto found = successions_.find(caller_of(record));
  if (found == successions_.end() ||
      found->second.ended_at.begin()->first > static_cast<std::int64_t>(record.id)) {
    return false;
  }
  // The lane that holds it up may have been wanting another message for a trial.
  if (found->second.waiting.insert(record.id).second) wake_(found->second.ended_at.begin()->second);
  return true;
}

bool LaneOrder::is_far_behind(const store::Lane& record) {
  constexpr int near = 8;  // A trial may need their first messages.
  if (!is_behind_ended(record)) return false;
  const std::set<QueueId>& waiting = successions_.at(caller_of(record)).waiting;
  const auto first_far = std::ranges::next(waiting.begin(), near, waiting.end());
  return first_far != waiting.end() && record.id >= *first_far;
}

QueueId LaneOrder::next_behind(const store::Lane& record,
                               const std::vector<std::int64_t>& ended_at) const {
  if (record.ended_at == 0) return QueueId::none;
  const Succession& succession = successions_.at(caller_of(record));
  const auto next = succession.waiting.upper_bound(QueueId{record.ended_at});
  if (next == succession.waiting.end()) return QueueId::none;
  for (const auto& [when, lane] : succession.ended_at) {
    if (when > static_cast<std::int64_t>(*next)) break;
    if (lane != record.id && std::ranges::find(ended_at, when) == ended_at.end())
      return QueueId::none;
  }
  return *next;
}

void LaneOrder::on_ended(const store::Lane& record) {
  successions_[caller_of(record)].ended_at.emplace(record.ended_at, record.id);
}

void LaneOrder::on_removed(const store::Lane& record) {
  if (record.ended_at == 0) return;

  const auto found = successions_.find(caller_of(record));
  auto& [ended_at, waiting] = found->second;
  ended_at.erase(record.ended_at);
  while (!waiting.empty() && (ended_at.empty() || static_cast<std::int64_t>(*waiting.begin()) <
                                                      ended_at.begin()->first)) {
    wake_(*waiting.begin());
    waiting.erase(waiting.begin());
  }
  if (ended_at.empty()) successions_.erase(found);
}

const std::set<QueueId>& LaneOrder::busy_beside(const store::Lane& record) const {
  static const std::set<QueueId> none;
  const auto found = busy_by_place_.find({record.endpoint, std::string(place_of(record.caller))});
  return found == busy_by_place_.end() ? none : found->second;
}

void LaneOrder::note_busy(const store::Lane& record, bool is_busy) {
  const std::string_view place = place_of(record.caller);
  if (place.empty() || record.kind > LaneKind::one_way) return;
  const auto busy = busy_by_place_.try_emplace({record.endpoint, std::string(place)}).first;
  if (is_busy) {
    busy->second.insert(record.id);
  } else if (busy->second.erase(record.id); busy->second.empty()) {
    busy_by_place_.erase(busy);
  }
}

std::size_t LaneOrder::waiting_for_sequence(const store::Lane& record, SequenceScope scope) const {
  if (waiting_for_sequence_.empty()) return 0;
  const Caller caller = caller_of(record);
  const bool is_shared = scope == SequenceScope::shared;
  const auto found =
      waiting_for_sequence_.find({caller.first, is_shared ? all_callers : caller.second});
  return found == waiting_for_sequence_.end() ? 0 : found->second;
}

// It counts for its caller and for its endpoint, as a reload may change which of them matters.
void LaneOrder::note_waiting_for_sequence(const store::Lane& record, bool is_waiting) {
  for (const Caller& key : {caller_of(record), Caller{record.endpoint, all_callers}}) {
    std::size_t& count = waiting_for_sequence_[key];
    count = is_waiting ? count + 1 : count - 1;
    if (count == 0) waiting_for_sequence_.erase(key);
  }
}

PageIns& LaneOrder::page_ins(const Endpoint& endpoint) {
  std::shared_ptr<PageIns>& own = page_ins_[endpoint.name()];
  if (!own) own = std::make_shared<PageIns>(scheduler_);
  return *own;
}

void LaneOrder::wake_next_page_in(const Endpoint& endpoint) {
  if (page_ins_.empty()) return;
  if (const auto found = page_ins_.find(endpoint.name()); found != page_ins_.end())
    found->second->wake_next();
}

void LaneOrder::forget(const Endpoint& endpoint) {
  const auto is_its = [&](const auto& entry) {
    return std::get<0>(entry.first) == endpoint.name();
  };
  page_ins_.erase(endpoint.name());
  std::erase_if(successions_, is_its);
  std::erase_if(busy_by_place_, is_its);
  std::erase_if(waiting_for_sequence_, is_its);
}

}  // namespace rmproxy::core
