// Bounds the queues where deliveries rest, so that the store does not grow for ever.
//
// Promise: want of space never costs a duplicate key, nor a reply that nobody has collected.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "proxy/core/deliveries/deliveries.h"
#include "proxy/core/deliveries/history_shares.h"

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

  void add(const store::Snapshot& snapshot);
  void subtract(const std::map<store::QueueId, store::QueueTotals>& queues);
  void forget(const Endpoint& endpoint) { shares_.forget(store::tag_of(endpoint.name())); }
  void on_move(const Delivery& delivery, store::QueueId to);
  void on_collected(Delivery& reply);  // From now on it is only kept for a repeat.
  void on_disk_shortfall(std::uint64_t bytes);
  std::uint64_t count(store::QueueId queue) { return totals(queue)->count; }

 private:
  struct Pass {
    store::Span span;
    std::size_t surplus = 0;  // If set, so many go, and only of endpoints that have too much.
    std::vector<store::RetentionRow> rows;
  };

  void advance() override;
  void count_move(store::QueueId from, store::QueueId to, std::uint64_t size, store::Kind kind);
  HistoryShares::Amount room() const;
  store::QueueTotals* totals(store::QueueId queue);
  std::size_t surplus(store::QueueId queue);
  void sweep(store::QueueId queue, Instant older_than, std::size_t limit);
  void sweep_surplus(store::QueueId queue, std::size_t surplus);
  void begin(Pass pass);
  std::uint64_t reply_bytes_to_shed();
  void shed_replies();
  void let_go_of_swept();
  std::size_t let_go_fairly(const Pass& pass);
  bool let_go(store::QueueId queue, const store::RetentionRow& resting);
  bool frees_its_body(const store::RetentionRow& resting);

  Runtime& runtime_;
  Deliveries& deliveries_;
  std::function<void(Delivery&)> on_overdue_;
  std::array<store::QueueTotals, 4> totals_{};  // Of the outcomes, only replies have a size.
  // For the sweeps under way: which deliveries still need each shared body that they came upon.
  std::map<store::MessageId, std::set<store::DeliveryId>> holders_;
  unsigned sweeps_under_way_ = 0;
  std::vector<Pass> swept_;
  HistoryShares shares_;
  std::size_t spared_ = 0;  // By the last sweep of the history.
  Instant next_expiry_{};
  bool disk_is_tight_ = false;
  std::uint64_t shortfall_ = 0;
  std::int64_t shed_up_to_ = 0;  // No outcome up to this position has a reply that could go.
  Instant next_shedding_{};
};

}  // namespace rmproxy::core
