// Bounds the queues where deliveries rest, so that the store does not grow for ever.
//
// Promise: want of space never costs a duplicate key, nor a reply that nobody has collected.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "proxy/core/deliveries/deliveries.h"

namespace rmproxy::core {

// How long a discarded message is kept.
inline constexpr Duration undo_period = std::chrono::days(1);

class History final : public Actor {
 public:
  // `on_overdue` is given each request whose reply has not come in time.
  History(Runtime& runtime, Deliveries& deliveries, std::function<void(Delivery&)> on_overdue)
      : Actor(runtime.scheduler),
        runtime_(runtime),
        deliveries_(deliveries),
        on_overdue_(std::move(on_overdue)) {}

  void add(const std::map<store::QueueId, store::QueueTotals>& queues);
  void subtract(const std::map<store::QueueId, store::QueueTotals>& queues);
  void on_move(store::QueueId from, store::QueueId to, std::uint64_t size, store::Kind kind);
  void on_collected(Delivery& reply);  // From now on it is only kept for a repeat.
  void on_disk_shortfall(std::uint64_t bytes);
  std::uint64_t count(store::QueueId queue) { return totals(queue)->count; }

 private:
  void advance() override;
  store::QueueTotals* totals(store::QueueId queue);
  std::size_t surplus(store::QueueId queue);
  void sweep(store::QueueId queue, Instant older_than, std::size_t limit);
  std::uint64_t reply_bytes_to_shed();
  void shed_replies();
  void let_go_of_swept();
  bool let_go(store::QueueId queue, const store::RetentionRow& resting);
  bool frees_its_body(const store::RetentionRow& resting);

  Runtime& runtime_;
  Deliveries& deliveries_;
  std::function<void(Delivery&)> on_overdue_;
  std::array<store::QueueTotals, 4> totals_{};  // Of the outcomes, only replies have a size.
  // For the sweeps under way: which deliveries still need each shared body that they came upon.
  std::map<store::MessageId, std::set<store::DeliveryId>> holders_;
  unsigned sweeps_under_way_ = 0;
  std::vector<std::pair<store::QueueId, std::vector<store::RetentionRow>>> swept_;
  Instant next_expiry_{};
  bool disk_is_tight_ = false;
  std::uint64_t shortfall_ = 0;
  std::int64_t shed_up_to_ = 0;  // No outcome up to this position has a reply that could go.
  Instant next_shedding_{};
};

}  // namespace rmproxy::core
