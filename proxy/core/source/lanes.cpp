#include "proxy/core/source/lanes.h"

#include <algorithm>

#include "base/lookup.h"
#include "proxy/core/runtime/callers.h"
#include "proxy/core/source/sequence_scope.h"

namespace rmproxy::core {

using store::LaneKind;

Lanes::Key Lanes::key_of(const store::Lane& record) {
  return {record.endpoint, std::string(identity_of(record.caller)), record.kind, record.address,
          record.reply_sequence};
}

Lane& Lanes::restore(store::Lane record, std::int64_t last_position) {
  const auto lane = std::make_shared<Lane>(home_, std::move(record), last_position);
  lanes_.emplace(lane->id(), lane);
  if (lane->record().kind != LaneKind::sequence)
    shared_.emplace(key_of(lane->record()), lane.get());
  if (lane->record().ended_at != 0) home_.order.on_ended(lane->record());
  home_.order.note_busy(lane->record(), true);
  home_.deliveries.note_lanes(lanes_.size());
  lane->wake();
  return *lane;
}

Lane& Lanes::open(store::Lane record) {
  record.id = home_.runtime.ids.next<QueueId>();
  home_.runtime.batcher.write(record);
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

void Lanes::wake(QueueId id) const {
  if (Lane* lane = find(id)) lane->wake();
}

std::vector<Lane*> Lanes::filling(const ResponseQueues::Key& queue) const {
  const auto& [endpoint, address, caller] = queue;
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

void Lanes::remove(const Lane& lane) {
  const std::shared_ptr<Lane> leaving = lanes_.extract(lane.id()).mapped();
  const store::Lane& record = leaving->record();
  home_.runtime.batcher.write(store::Erase<store::Lane>{record.id});
  if (record.kind != LaneKind::sequence) shared_.erase(key_of(record));
  home_.order.on_removed(record);
  home_.deliveries.note_lanes(lanes_.size());
}

void Lanes::forget(const Endpoint& endpoint) {
  const auto is_its = [&](const auto& entry) { return &entry.second->endpoint() == &endpoint; };
  std::erase_if(shared_, is_its);
  std::erase_if(lanes_, is_its);
  home_.order.forget(endpoint);
  home_.deliveries.note_lanes(lanes_.size());
}

}  // namespace rmproxy::core
