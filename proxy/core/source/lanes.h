// All lanes, and which of them a delivery goes in.
#pragma once

#include <map>
#include <memory>
#include <tuple>
#include <unordered_map>

#include "proxy/core/source/lane.h"

namespace rmproxy::core {

class Lanes {
 public:
  explicit Lanes(LaneHome home) : home_(std::move(home)) {}

  Lane& restore(store::Lane record, std::int64_t last_position);
  Lane& open_for_sequence(const Endpoint& endpoint, const std::string& caller);
  // The lane of a delivery that belongs to no inbound sequence's lane, made if need be.
  Lane& lane_for(const Delivery& delivery);

  Lane* find(QueueId id) const;
  void wake(QueueId id) const;
  std::vector<Lane*> filling(const ResponseQueues::Key& queue) const;
  const std::unordered_map<QueueId, std::shared_ptr<Lane>>& all() const { return lanes_; }

  void remove(const Lane& lane);
  void forget(const Endpoint& endpoint);

 private:
  using Key = std::tuple<std::string, std::string, store::LaneKind, std::string, SequenceId>;

  static Key key_of(const store::Lane& record);
  Lane& open(store::Lane record);

  LaneHome home_;
  std::unordered_map<QueueId, std::shared_ptr<Lane>> lanes_;
  std::map<Key, Lane*> shared_;  // Those that are no sequence's own.
};

}  // namespace rmproxy::core
