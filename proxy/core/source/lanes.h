// All lanes, and the order between those of one caller.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "proxy/core/source/lane.h"
#include "proxy/core/runtime/page_ins.h"

namespace rmproxy::core {

class Lanes {
 public:
  explicit Lanes(Context& context) : context_(context) {}

  Lane& restore(store::Lane record, std::int64_t last_position);
  Lane& open_for_sequence(const Endpoint& endpoint, const std::string& caller);
  // The lane of a delivery that belongs to no inbound sequence's lane, made if need be.
  Lane& lane_for(const Delivery& delivery);

  Lane* find(QueueId id) const;
  std::vector<Lane*> callbacks_to(const std::string& endpoint, const std::string& caller,
                                  const std::string& address) const;
  const std::unordered_map<QueueId, std::shared_ptr<Lane>>& all() const { return lanes_; }

  // Whether its caller ended a sequence before it opened this one, and that backlog is still there.
  bool is_behind_ended(const Lane& lane);
  bool is_far_behind(const Lane& lane);  // Likewise, and behind several that also wait.
  // Of the lanes that may share its outbound sequences, how many wait for one.
  std::size_t waiting_for_sequence(const Lane& lane) const;
  void note_waiting_for_sequence(const Lane& lane, bool is_waiting);
  PageIns& page_ins(const Endpoint& endpoint);
  void wake_next_page_in(const Endpoint& endpoint);
  // The lane that waits only for ended lanes among these, which `ended` is the last of.
  Lane* next_behind(const Lane& ended, const std::vector<std::int64_t>& ended_at) const;
  void on_ended(Lane& lane);
  // The lanes of its endpoint and its caller's place that are not empty.
  const std::set<QueueId>& busy_beside(const Lane& lane) const;
  void note_busy(const Lane& lane, bool is_busy);
  void remove(const Lane& lane);
  void forget(const Endpoint& endpoint);

 private:
  using Key = std::tuple<std::string, std::string, store::LaneKind, std::string, SequenceId>;
  using Caller = std::pair<std::string, std::string>;
  struct Succession {
    std::map<std::int64_t, Lane*> ended_at;  // The ended lanes that remain.
    std::set<QueueId> waiting;
  };

  static Caller caller_of(const store::Lane& record);
  static Key key_of(const store::Lane& record);
  Lane& open(store::Lane record);

  Context& context_;
  std::unordered_map<QueueId, std::shared_ptr<Lane>> lanes_;
  std::map<Key, Lane*> shared_;  // Those that are no sequence's own.
  std::map<Caller, Succession> successions_;
  std::map<Caller, std::set<QueueId>> busy_by_place_;
  std::map<Caller, std::size_t> waiting_for_sequence_;
  std::unordered_map<std::string, std::shared_ptr<PageIns>> page_ins_;
};

}  // namespace rmproxy::core
