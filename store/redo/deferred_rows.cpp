#include "store/redo/deferred_rows.h"

#include <algorithm>

namespace rmproxy::store {
namespace {

// What one turn may write out.
constexpr std::size_t rows_per_turn = 2048;
constexpr std::uint64_t bytes_per_turn = 4 << 20;

bool is_rare(State state) { return state >= State::held; }

// The ids of the rows whose entry lies before `position`, in the order that suits their table.
template <typename Rows, typename EntryOf = std::identity>
auto ids_before(const Rows& rows, LogPosition position, EntryOf entry_of = {}) {
  std::vector<typename Rows::key_type> ids;
  for (const auto& [id, row] : rows) {
    if (std::invoke(entry_of, row).record < position) ids.push_back(id);
  }
  std::ranges::sort(ids);
  return ids;
}

}  // namespace

struct DeferredRows::Taker {
  DeferredRows& rows;
  const Extent& entry;

  void run() const { rows.run_(entry); }
  void operator()(const auto& /*any_other*/) const { run(); }

  void operator()(const std::shared_ptr<const Message>& message) const {
    if (message->id > rows.highest_message_ && !message->file) {
      rows.messages_.emplace(message->id, entry);
    } else {
      rows.write_out(message->id);
      run();
    }
    rows.highest_message_ = std::max(rows.highest_message_, message->id);
  }

  void operator()(const std::shared_ptr<const Delivery>& delivery) const {
    const auto& [progress, origin] = *delivery;
    const bool is_indexed = !origin.key.empty() || !origin.correlation.empty() || origin.shared ||
                            is_rare(progress.state);
    if (progress.id > rows.highest_delivery_ && !is_indexed) {
      const DeferredDelivery row{
          .insert = entry,
          .queue = progress.queue,
          .retention = {progress.id, origin.message, progress.position, origin.size, progress.kept,
                        origin.kind, false, tag_of(origin.endpoint)}};
      rows.deliveries_.emplace(progress.id, row);
      rows.places_.insert(place_of(row));
    } else {
      rows.write_out(progress.id);
      rows.write_out(origin.message);
      run();
    }
    rows.highest_delivery_ = std::max(rows.highest_delivery_, progress.id);
  }

  void operator()(const Progress& progress) const {
    if (is_rare(progress.state)) rows.write_out(progress.id);
    const auto found = rows.deliveries_.find(progress.id);
    if (found == rows.deliveries_.end()) return run();
    DeferredDelivery& row = found->second;
    const Place before = place_of(row);
    row.update = entry;
    row.queue = progress.queue;
    row.retention.position = progress.position;
    row.retention.kept = progress.kept;
    if (place_of(row) == before) return;
    auto place = rows.places_.extract(before);
    place.value() = place_of(row);
    rows.places_.insert(std::move(place));
  }

  void operator()(const Placement& placement) const {
    rows.write_out(placement.id);
    run();
  }

  void operator()(const Erase<Message>& erase) const {
    if (rows.messages_.erase(erase.id) == 0) run();
  }
  void operator()(const Erase<Progress>& erase) const {
    if (!rows.forget(erase.id)) run();
  }

  void operator()(const AuditBlock& /*goes_to_a_file*/) const {}

  // The table may have an older row for each of these.
  void operator()(const InboundProgress& progress) const { rows.inbound_[progress.id] = entry; }
  void operator()(const OutboundProgress& progress) const { rows.outbound_[progress.id] = entry; }
  void operator()(const Erase<InboundProgress>& erase) const {
    rows.inbound_.erase(erase.id);
    run();
  }
  void operator()(const Erase<OutboundProgress>& erase) const {
    rows.outbound_.erase(erase.id);
    run();
  }
};

DeferredRows::DeferredRows(Run run, std::int64_t highest_id)
    : run_(std::move(run)), highest_message_{highest_id}, highest_delivery_{highest_id} {}

void DeferredRows::take(const Write& write, const Extent& entry) {
  std::visit(Taker{*this, entry}, write);
}

DeferredRows::Place DeferredRows::place_of(const DeferredDelivery& row) {
  return {row.queue, row.retention.position, row.retention.id};
}

bool DeferredRows::forget(DeliveryId id) {
  const auto found = deliveries_.find(id);
  if (found == deliveries_.end()) return false;
  // The history is the first of the queues that hold any, and loses its oldest first.
  const Place place = place_of(found->second);
  places_.erase(*places_.begin() == place ? places_.begin() : places_.find(place));
  deliveries_.erase(found);
  return true;
}

void DeferredRows::write_out(MessageId id) {
  const auto found = messages_.find(id);
  if (found == messages_.end()) return;
  run_(found->second);
  messages_.erase(found);
}

void DeferredRows::write_out(DeliveryId id) {
  const auto found = deliveries_.find(id);
  if (found == deliveries_.end()) return;
  const DeferredDelivery& row = found->second;
  write_out(row.retention.message);
  run_(row.insert);
  if (row.update.record != LogPosition::none) run_(row.update);
  forget(id);
}

void DeferredRows::write_out(const Span& span) {
  for (const RetentionRow& retention : retention_rows(span)) write_out(retention.id);
}

std::optional<DeliveryId> DeferredRows::write_out(const Scan& scan) {
  if (scan.filter.state && is_rare(*scan.filter.state)) return std::nullopt;
  std::vector<DeliveryId> ahead;
  for (const auto& [id, row] : deliveries_) {
    if (scan.after == DeliveryId{} || scan.comes_before(scan.after, id)) ahead.push_back(id);
  }
  std::ranges::sort(ahead, [&](DeliveryId a, DeliveryId b) { return scan.comes_before(a, b); });
  std::uint64_t bytes = 0;
  for (std::size_t done = 0; done < ahead.size(); ++done) {
    if (done == rows_per_turn / 2 || bytes > bytes_per_turn) return ahead[done - 1];
    bytes += deliveries_.at(ahead[done]).retention.size;
    write_out(ahead[done]);
  }
  return std::nullopt;
}

void DeferredRows::write_out_before(LogPosition position) {
  for (const MessageId id : ids_before(messages_, position)) write_out(id);
  for (const DeliveryId id : ids_before(deliveries_, position, &DeferredDelivery::insert)) {
    write_out(id);
  }
  for (ById<SequenceId>* progress : {&inbound_, &outbound_}) {
    for (const SequenceId id : ids_before(*progress, position)) {
      run_(progress->at(id));
      progress->erase(id);
    }
  }
}

void DeferredRows::write_out_some(LogPosition before) {
  std::vector<Extent> entries = first_entries();
  const auto end = entries.begin() + std::min<std::ptrdiff_t>(std::ssize(entries), rows_per_turn);
  std::ranges::partial_sort(entries, end, {}, &Extent::record);
  LogPosition last{};
  std::uint64_t bytes = 0;
  for (auto entry = entries.begin(); entry != end && bytes <= bytes_per_turn; ++entry) {
    last = entry->record;
    bytes += entry->size;
  }
  write_out_before(std::min(before, last + 1));
}

std::vector<RetentionRow> DeferredRows::retention_rows(const Span& span) const {
  constexpr DeliveryId last_id{std::numeric_limits<std::int64_t>::max()};
  const Place last{span.queue, span.up_to, last_id};
  std::vector<RetentionRow> found;
  for (auto place = places_.upper_bound({span.queue, span.after, last_id});
       place != places_.end() && *place <= last && found.size() < span.limit; ++place) {
    found.push_back(deliveries_.at(std::get<DeliveryId>(*place)).retention);
  }
  return found;
}

DeliveryId DeferredRows::newest() const {
  DeliveryId newest{};
  for (const auto& [id, row] : deliveries_) newest = std::max(newest, id);
  return newest;
}

std::vector<Extent> DeferredRows::first_entries() const {
  std::vector<Extent> entries;
  entries.reserve(size());
  for (const auto& [id, entry] : messages_) entries.push_back(entry);
  for (const auto& [id, row] : deliveries_) entries.push_back(row.insert);
  for (const auto& [id, entry] : inbound_) entries.push_back(entry);
  for (const auto& [id, entry] : outbound_) entries.push_back(entry);
  return entries;
}

std::optional<LogPosition> DeferredRows::oldest() const {
  if (size() == 0) return std::nullopt;
  return std::ranges::min(first_entries(), {}, &Extent::record).record;
}

std::size_t DeferredRows::size() const {
  return messages_.size() + deliveries_.size() + inbound_.size() + outbound_.size();
}

}  // namespace rmproxy::store
