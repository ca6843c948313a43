// Which lanes wait for which: for those of a caller's ended sequences, for those of its earlier
// credentials, for an outbound sequence, or for their turn to read a backlog.
#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "proxy/core/deliveries/deliveries.h"
#include "proxy/core/runtime/page_ins.h"

namespace rmproxy::core {

class LaneOrder {
 public:
  LaneOrder(Scheduler& scheduler, std::function<void(QueueId)> wake)
      : scheduler_(scheduler), wake_(std::move(wake)) {}

  // Whether its caller ended a sequence before it opened this one, and that backlog is still there.
  bool is_behind_ended(const store::Lane& record);
  bool is_far_behind(const store::Lane& record);  // Likewise, and behind several that also wait.
  // The lane that waits only for ended lanes among these, which `record` is the last of.
  QueueId next_behind(const store::Lane& record, const std::vector<std::int64_t>& ended_at) const;
  void on_ended(const store::Lane& record);
  void on_removed(const store::Lane& record);

  // The lanes of its endpoint and its caller's place that are not empty.
  const std::set<QueueId>& busy_beside(const store::Lane& record) const;
  void note_busy(const store::Lane& record, bool is_busy);

  // Of the lanes that may share its outbound sequences, how many wait for one.
  std::size_t waiting_for_sequence(const store::Lane& record, SequenceScope scope) const;
  void note_waiting_for_sequence(const store::Lane& record, bool is_waiting);

  PageIns& page_ins(const Endpoint& endpoint);
  void wake_next_page_in(const Endpoint& endpoint);
  void forget(const Endpoint& endpoint);

 private:
  using Caller = std::pair<std::string, std::string>;
  struct Succession {
    std::map<std::int64_t, QueueId> ended_at;  // The ended lanes that remain.
    std::set<QueueId> waiting;
  };

  static Caller caller_of(const store::Lane& record);

  Scheduler& scheduler_;
  std::function<void(QueueId)> wake_;
  std::map<Caller, Succession> successions_;
  std::map<Caller, std::set<QueueId>> busy_by_place_;
  std::map<Caller, std::size_t> waiting_for_sequence_;
  std::unordered_map<std::string, std::shared_ptr<PageIns>> page_ins_;
};

}  // namespace rmproxy::core
