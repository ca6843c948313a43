#include "tests/store/memory_database.h"

#include <algorithm>

namespace rmproxy::store {

struct MemoryDatabase::Applier {
  MemoryDatabase& database;

  template <typename Record>
  void operator()(const Record& record) const {
    database.table<Record>()[record.id] = record;
  }
  template <typename Record>
  void operator()(const std::shared_ptr<const Record>& record) const {
    (*this)(*record);
  }
  template <typename Record>
  void operator()(const Erase<Record>& erase) const {
    database.table<Record>().erase(erase.id);
  }

  void operator()(const std::shared_ptr<const Message>& message) const {
    database.messages_[message->id] = message;
  }
  void operator()(const Delivery& delivery) const {
    database.deliveries_[delivery.progress.id] = delivery;
  }
  void operator()(const Progress& progress) const {
    if (Progress* stored = find(progress.id)) *stored = progress;
  }
  void operator()(const Placement& placement) const {
    if (Progress* stored = find(placement.id)) stored->queue = placement.queue;
  }
  void operator()(const Erase<Message>& erase) const { database.messages_.erase(erase.id); }
  void operator()(const Erase<Progress>& erase) const { database.deliveries_.erase(erase.id); }

  Progress* find(DeliveryId id) const {
    const auto found = database.deliveries_.find(id);
    return found == database.deliveries_.end() ? nullptr : &found->second.progress;
  }
};

template <typename Record, typename RecordProgress>
std::vector<std::pair<Record, RecordProgress>> MemoryDatabase::with_progress() const {
  std::vector<std::pair<Record, RecordProgress>> pairs;
  for (const auto& [id, record] : all<Record>()) {
    const auto progress = all<RecordProgress>().find(id);
    pairs.emplace_back(
        record, progress == all<RecordProgress>().end() ? RecordProgress{} : progress->second);
  }
  return pairs;
}

Snapshot MemoryDatabase::load() {
  epoch_ = Epoch{static_cast<std::int64_t>(epoch_) + 1};
  Snapshot snapshot{.epoch = epoch_,
                    .inbound = with_progress<Inbound, InboundProgress>(),
                    .outbound = with_progress<Outbound, OutboundProgress>()};
  for (const auto& [id, fact] : all<Fact>()) snapshot.facts.emplace(id, fact.value);
  for (const auto& [id, lane] : all<Lane>()) snapshot.lanes.push_back(lane);
  for (const auto& [id, poll] : all<Poll>()) snapshot.polls.push_back(poll);
  for (const auto& [id, open] : all<Conversation>()) snapshot.conversations.push_back(open);
  for (const auto& [id, record] : all<SecurityRecord>()) snapshot.security.push_back(record);

  for (const auto& [id, delivery] : deliveries_) {
    const auto& [progress, origin] = delivery;
    const State state = progress.state;
    ++snapshot.counts[origin.endpoint][static_cast<std::size_t>(state)];
    QueueTotals& totals = snapshot.queues[progress.queue];
    ++totals.count;
    if (progress.queue != QueueId::outcomes || origin.kind == Kind::reply) {
      totals.size += origin.size;
    }
    totals.last_position = std::max(totals.last_position, progress.position);
    if (progress.queue == QueueId::history) {
      QueueTotals& share = snapshot.history[tag_of(origin.endpoint)];
      ++share.count;
      share.size += origin.size;
    }

    const bool is_open_request = origin.kind == Kind::request && origin.inbound != SequenceId{} &&
                                 state <= State::awaiting_reply;
    if (state == State::sending || state == State::unacknowledged || state == State::waiting) {
      snapshot.under_way.push_back({delivery, message(origin.message)});
    } else if (state == State::held || state == State::unconfirmed || is_open_request) {
      if (!snapshot.take_as_call(delivery)) snapshot.under_way.push_back({delivery, nullptr});
    }
  }
  return snapshot;
}

Commit MemoryDatabase::commit(Epoch epoch, const std::vector<Write>& writes) {
  if (epoch != epoch_) return {Commit::Outcome::rejected, "the store has a newer owner"};
  for (const Write& write : writes) std::visit(Applier{*this}, write);
  return {};
}

std::optional<Delivery> MemoryDatabase::delivery(DeliveryId id) {
  const auto found = deliveries_.find(id);
  return found == deliveries_.end() ? std::nullopt : std::optional(found->second);
}

std::shared_ptr<const Message> MemoryDatabase::message(MessageId id) {
  const auto found = messages_.find(id);
  return found == messages_.end() ? nullptr : found->second;
}

std::optional<DeliveryId> MemoryDatabase::newest_with(std::string Origin::*field,
                                                      const std::string& value) const {
  std::optional<DeliveryId> newest;
  for (const auto& [id, delivery] : deliveries_) {
    if (!value.empty() && delivery.origin.*field == value) newest = id;
  }
  return newest;
}

std::optional<DeliveryId> MemoryDatabase::with_key(const std::string& key) {
  return newest_with(&Origin::key, key);
}

std::optional<DeliveryId> MemoryDatabase::with_twin_key(const std::string& key) {
  return newest_with(&Origin::twin_key, key);
}

std::optional<DeliveryId> MemoryDatabase::with_correlation(const std::string& correlation) {
  return newest_with(&Origin::correlation, correlation);
}

std::vector<const Delivery*> MemoryDatabase::in_span(const Span& span) const {
  std::vector<const Delivery*> found;
  for (const auto& [id, delivery] : deliveries_) {
    const Progress& progress = delivery.progress;
    if (progress.queue == span.queue && progress.position > span.after &&
        progress.position <= span.up_to) {
      found.push_back(&delivery);
    }
  }
  std::ranges::stable_sort(found, {}, [](const Delivery* row) { return row->progress.position; });
  found.resize(std::min(found.size(), span.limit));
  return found;
}

std::vector<Delivery> MemoryDatabase::deliveries(const Span& span) {
  std::vector<Delivery> found;
  for (const Delivery* delivery : in_span(span)) found.push_back(*delivery);
  return found;
}

std::vector<RetentionRow> MemoryDatabase::retention_rows(const Span& span) {
  std::vector<RetentionRow> found;
  for (const Delivery* delivery : in_span(span)) {
    const auto& [progress, origin] = *delivery;
    found.push_back({progress.id, origin.message, progress.position, origin.size, progress.kept,
                     origin.kind, origin.shared, tag_of(origin.endpoint)});
  }
  return found;
}

std::vector<Delivery> MemoryDatabase::sharing(MessageId message) {
  std::vector<Delivery> found;
  for (const auto& [id, delivery] : deliveries_) {
    if (delivery.origin.shared && delivery.origin.message == message) found.push_back(delivery);
  }
  return found;
}

}  // namespace rmproxy::store
