#include "proxy/core/source/lanes.h"

#include <algorithm>

#include "base/lookup.h"
#include "proxy/core/runtime/callers.h"
#include "proxy/core/source/outbound_sequences.h"

namespace rmproxy::core {

using store::LaneKind;

namespace {

constexpr const char* all_callers = "\n";  // No caller is written so.

}  // namespace

Lanes::Key Lanes::key_of(const store::Lane& record) {
  return {record.endpoint, std::string(identity_of(record.caller)), record.kind, record.address,
          record.reply_sequence};
}

Lanes::Caller Lanes::caller_of(const store::Lane& record) {
  return {record.endpoint, std::string(identity_of(record.caller))};
}

const std::set<QueueId>& Lanes::busy_beside(const Lane& lane) const {
  static const std::set<QueueId> none;
  const auto found =
      busy_by_place_.find({lane.record().endpoint, std::string(place_of(lane.record().caller))});
  return found == busy_by_place_.end() ? none : found->second;
}

void Lanes::note_busy(const Lane& lane, bool is_busy) {
  const store::Lane& record = lane.record();
  const std::string_view place = place_of(record.caller);
  if (place.empty() || record.kind > LaneKind::one_way) return;
  const auto busy = busy_by_place_.try_emplace({record.endpoint, std::string(place)}).first;
  if (is_busy) {
    busy->second.insert(lane.id());
  } else if (busy->second.erase(lane.id()); busy->second.empty()) {
    busy_by_place_.erase(busy);
  }
}

Lane& Lanes::restore(store::Lane record, std::int64_t last_position) {
  const auto lane = std::make_shared<Lane>(context_, std::move(record), last_position);
  lanes_.emplace(lane->id(), lane);
  if (lane->record().kind != LaneKind::sequence)
    shared_.emplace(key_of(lane->record()), lane.get());
  if (lane->record().ended_at != 0) on_ended(*lane);
  note_busy(*lane, true);
  lane->wake();
  return *lane;
}

Lane& Lanes::open(store::Lane record) {
  record.id = context_.ids.next<QueueId>();
  context_.batcher.write(record);
  return restore(std::move(record), 0);
}

Lane& Lanes::open_for_sequence(const Endpoint& endpoint, const std::string& caller) {
  return open({.kind = LaneKind::sequence, .endpoint = endpoint.name(), .caller = caller});
}

Lane& Lanes::lane_for(const Delivery& delivery) {
  const store::Origin& origin = delivery.origin;
  store::Lane record{.kind = delivery.is_request() ? LaneKind::calls : LaneKind::one_way,
                     .endpoint = origin.endpoint,
                     .caller = origin.caller};
  if (origin.kind == Kind::reply) {
    record.kind = LaneKind::callbacks;
    record.address = origin.reply_address;
    record.reply_sequence = origin.reply_sequence;
  } else if (!origin.source.empty()) {
    // Requests keep the order of their sequence, and a conversation's messages may be any caller's.
    const bool converses = delivery.endpoint().settings().converses;
    if (converses || origin.inbound != SequenceId{}) record.kind = LaneKind::one_way;
    if (converses) record.caller.clear();
  }
  // In a session, calls and one-way messages keep one order.
  if (record.kind == LaneKind::calls && delivery.endpoint().settings().keeps_session) {
    record.kind = LaneKind::one_way;
  }
  if (origin.kind != Kind::reply && delivery.endpoint().settings().send == Send::reliable &&
      delivery.message() && !record.caller.empty()) {
    record.address = session_named_in(*delivery.message());
  }
  const auto found = shared_.find(key_of(record));
  return found != shared_.end() ? *found->second : open(std::move(record));
}

Lane* Lanes::find(QueueId id) const {
  return id <= QueueId::none ? nullptr : pointer_in(lanes_, id);
}

std::vector<Lane*> Lanes::callbacks_to(const std::string& endpoint, const std::string& caller,
                                       const std::string& address) const {
  const std::string identity(identity_of(caller));
  constexpr SequenceId highest{std::numeric_limits<std::int64_t>::max()};
  const auto end = shared_.upper_bound({endpoint, identity, LaneKind::callbacks, address, highest});
  std::vector<Lane*> found;
  for (auto entry = shared_.lower_bound({endpoint, identity, LaneKind::callbacks, address, {}});
       entry != end; ++entry) {
    found.push_back(entry->second);
  }
  return found;
}

bool Lanes::is_behind_ended(const Lane& lane) {
  const store::Lane& record = lane.record();
  if (successions_.empty() || record.kind != LaneKind::sequence ||
      !lane.endpoint().policy().in_order) {
    return false;
  }
  const auto found = successions_.find(caller_of(record));
  if (found == successions_.end() ||
      found->second.ended_at.begin()->first > static_cast<std::int64_t>(record.id)) {
    return false;
  }
  // The lane that holds it up may have been wanting another message for a trial.
  if (found->second.waiting.insert(record.id).second)
    found->second.ended_at.begin()->second->wake();
  return true;
}

bool Lanes::is_far_behind(const Lane& lane) {
  constexpr int near = 8;  // A trial may need their first messages.
  if (!is_behind_ended(lane)) return false;
  const std::set<QueueId>& waiting = successions_.at(caller_of(lane.record())).waiting;
  const auto first_far = std::ranges::next(waiting.begin(), near, waiting.end());
  return first_far != waiting.end() && lane.id() >= *first_far;
}

std::size_t Lanes::waiting_for_sequence(const Lane& lane) const {
  if (waiting_for_sequence_.empty()) return 0;
  const Caller caller = caller_of(lane.record());
  const bool is_shared = lane.endpoint().settings().sequence == SequenceScope::shared;
  const auto found =
      waiting_for_sequence_.find({caller.first, is_shared ? all_callers : caller.second});
  return found == waiting_for_sequence_.end() ? 0 : found->second;
}

// It counts for its caller and for its endpoint, as a reload may change which of them matters.
void Lanes::note_waiting_for_sequence(const Lane& lane, bool is_waiting) {
  for (const Caller& key :
       {caller_of(lane.record()), Caller{lane.record().endpoint, all_callers}}) {
    std::size_t& count = waiting_for_sequence_[key];
    count = is_waiting ? count + 1 : count - 1;
    if (count == 0) waiting_for_sequence_.erase(key);
  }
}

PageIns& Lanes::page_ins(const Endpoint& endpoint) {
  std::shared_ptr<PageIns>& own = page_ins_[endpoint.name()];
  if (!own) own = std::make_shared<PageIns>(context_.scheduler);
  return *own;
}

void Lanes::wake_next_page_in(const Endpoint& endpoint) {
  if (page_ins_.empty()) return;
  if (const auto found = page_ins_.find(endpoint.name()); found != page_ins_.end())
    found->second->wake_next();
}

Lane* Lanes::next_behind(const Lane& ended, const std::vector<std::int64_t>& ended_at) const {
  const store::Lane& record = ended.record();
  if (record.ended_at == 0) return nullptr;
  const Succession& succession = successions_.at(caller_of(record));
  const auto next = succession.waiting.upper_bound(QueueId{record.ended_at});
  if (next == succession.waiting.end()) return nullptr;
  for (const auto& [when, lane] : succession.ended_at) {
    if (when > static_cast<std::int64_t>(*next)) break;
    if (lane != &ended && std::ranges::find(ended_at, when) == ended_at.end()) return nullptr;
  }
  return find(*next);
}

void Lanes::on_ended(Lane& lane) {
  const store::Lane& record = lane.record();
  successions_[caller_of(record)].ended_at.emplace(record.ended_at, &lane);
}

void Lanes::remove(const Lane& lane) {
  const std::shared_ptr<Lane> leaving = lanes_.extract(lane.id()).mapped();
  const store::Lane& record = leaving->record();
  context_.batcher.write(store::Erase<store::Lane>{record.id});
  if (record.kind != LaneKind::sequence) shared_.erase(key_of(record));
  if (record.ended_at == 0) return;

  const auto found = successions_.find(caller_of(record));
  auto& [ended_at, waiting] = found->second;
  ended_at.erase(record.ended_at);
  while (!waiting.empty() && (ended_at.empty() || static_cast<std::int64_t>(*waiting.begin()) <
                                                      ended_at.begin()->first)) {
    if (Lane* next = find(*waiting.begin())) next->wake();
    waiting.erase(waiting.begin());
  }
  if (ended_at.empty()) successions_.erase(found);
}

void Lanes::forget(const Endpoint& endpoint) {
  const auto is_its = [&](const auto& entry) {
    return std::get<0>(entry.first) == endpoint.name();
  };
  page_ins_.erase(endpoint.name());
  std::erase_if(shared_, is_its);
  std::erase_if(successions_, is_its);
  std::erase_if(busy_by_place_, is_its);
  std::erase_if(waiting_for_sequence_, is_its);
  std::erase_if(lanes_, [&](const auto& entry) { return &entry.second->endpoint() == &endpoint; });
}

}  // namespace rmproxy::core
