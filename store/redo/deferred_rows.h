// The rows that so far are only in the redo log.
//
// Most messages are delivered and forgotten within seconds, and a sequence's progress is replaced
// with each message. Holding their entries back spares the tables all work for them.
//
// Promise: a message or a delivery is either here or in its table. One that an index must find (by
//          key, correlation, shared body, file or rare state) is never here, and a delivery in the
//          table has its message in the table.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>
#include <optional>
#include <set>
#include <tuple>
#include <vector>

#include "store/database.h"
#include "store/inspection.h"
#include "store/redo/log.h"

namespace rmproxy::store {

class DeferredRows {
 public:
  // Gives an entry to the tables.
  using Run = std::function<void(const Extent&)>;

  // A row with an id up to `highest_id` goes to its table at once, where a duplicate shows.
  DeferredRows(Run run, std::int64_t highest_id);

  // Holds it back, cancels what it undoes, or runs it.
  void take(const Write& write, const Extent& entry);

  // Each of these runs what a read of the tables is about to need.
  void write_out(MessageId id);
  void write_out(DeliveryId id);
  void write_out(const Span& span);
  // Just a few milliseconds' worth. If some are left, the last id that the tables are whole up to.
  std::optional<DeliveryId> write_out(const Scan& scan);

  // Oldest first, and about as much as write_out(Scan).
  void write_out_some(LogPosition before = LogPosition::end);
  void write_out_all() { write_out_before(LogPosition::end); }

  bool holds(MessageId id) const { return messages_.contains(id); }
  std::vector<RetentionRow> retention_rows(const Span& span) const;
  DeliveryId newest() const;
  std::optional<LogPosition> oldest() const;
  std::size_t size() const;

 private:
  struct DeferredDelivery {
    Extent insert;
    Extent update;
    QueueId queue{};
    RetentionRow retention;
  };
  using Place = std::tuple<QueueId, std::int64_t, DeliveryId>;
  template <typename Id, typename Value = Extent>
  using ById = boost::unordered_flat_map<Id, Value>;
  struct Taker;

  static Place place_of(const DeferredDelivery& row);
  void write_out_before(LogPosition position);
  bool forget(DeliveryId id);
  std::vector<Extent> first_entries() const;

  Run run_;
  MessageId highest_message_;
  DeliveryId highest_delivery_;
  ById<MessageId> messages_;
  ById<DeliveryId, DeferredDelivery> deliveries_;
  std::set<Place> places_;
  ById<SequenceId> inbound_;
  ById<SequenceId> outbound_;
};

}  // namespace rmproxy::store
