#include "proxy/core/deliveries/history.h"

#include <algorithm>

namespace rmproxy::core {
namespace {

constexpr std::size_t max_sweep = 1024;
constexpr std::size_t min_sweep = 128;  // Under load, so that a sweep frees whole pages.
constexpr Duration expiry_period{1000};
constexpr Duration shedding_pause{100};  // After nothing was found.

struct Swept {
  std::vector<store::RetentionRow> rows;
  std::map<store::MessageId, std::set<DeliveryId>> holders;
};

Swept read_swept(store::Reader& reader, const store::Span& span) {
  Swept swept{.rows = reader.retention_rows(span)};
  if (span.queue == QueueId::outcomes || span.queue == QueueId::awaiting) return swept;
  for (const store::RetentionRow& resting : swept.rows) {
    if (!resting.shared || swept.holders.contains(resting.message)) continue;
    std::set<DeliveryId>& holders = swept.holders[resting.message];
    for (const store::Delivery& row : reader.sharing(resting.message)) {
      if (row.progress.queue != QueueId::outcomes) holders.insert(row.progress.id);
    }
  }
  return swept;
}

struct Spare {
  std::vector<store::RetentionRow> replies;
  std::int64_t reached = 0;
  bool is_all = false;
};

// The oldest collected replies among a page of outcomes, as far as they are needed for `bytes`.
Spare read_spare(store::Reader& reader, const store::Span& span, std::uint64_t bytes) {
  const std::vector<store::RetentionRow> page = reader.retention_rows(span);
  Spare spare{.reached = span.after};
  std::uint64_t found = 0;
  for (const store::RetentionRow& resting : page) {
    spare.reached = resting.position - 1;  // More may share its position.
    if (resting.kind != Kind::reply) continue;
    const std::optional<store::Delivery> row = reader.delivery(resting.id);
    if (!row || row->progress.attempts == 0) continue;
    spare.replies.push_back(resting);
    found += resting.size;
    if (found >= bytes) return spare;
  }
  spare.is_all = page.size() < span.limit;
  if (!spare.is_all && spare.replies.empty() && spare.reached == span.after) ++spare.reached;
  return spare;
}

}  // namespace

void History::add(const store::Snapshot& snapshot) {
  for (const auto& [endpoint, stored] : snapshot.history) {
    shares_.add(endpoint, {stored.count, stored.size}, 0);
  }
  for (const auto& [queue, stored] : snapshot.queues) {
    if (store::QueueTotals* own = totals(queue)) {
      own->count += stored.count;
      own->size += stored.size;
    }
  }
}

void History::subtract(const std::map<QueueId, store::QueueTotals>& queues) {
  for (const auto& [queue, gone] : queues) {
    if (store::QueueTotals* own = totals(queue)) {
      own->count -= std::min(own->count, gone.count);
      own->size -= std::min(own->size, gone.size);
    }
  }
}

store::QueueTotals* History::totals(QueueId queue) {
  const auto index = static_cast<std::size_t>(-static_cast<std::int64_t>(queue) - 1);
  return index < totals_.size() ? &totals_[index] : nullptr;
}

void History::on_move(const Delivery& delivery, QueueId to) {
  const store::Origin& origin = delivery.origin;
  if (delivery.progress.queue == QueueId::history) {
    shares_.remove(store::tag_of(origin.endpoint), {1, origin.size});
  }
  if (to == QueueId::history) {
    shares_.add(store::tag_of(origin.endpoint), {1, origin.size},
                delivery.progress.changed_at.time_since_epoch().count());
  }
  count_move(delivery.progress.queue, to, origin.size, origin.kind);
}

void History::count_move(QueueId from, QueueId to, std::uint64_t size, Kind kind) {
  const auto size_in = [&](QueueId queue) {
    return queue == QueueId::outcomes && kind != Kind::reply ? 0 : size;
  };
  if (store::QueueTotals* left = totals(from)) {
    --left->count;
    left->size -= std::min(left->size, size_in(from));
  }
  if (store::QueueTotals* entered = totals(to)) {
    ++entered->count;
    entered->size += size_in(to);
    if (sweeps_under_way_ > 0) return;
    const bool is_well_over = entered->size / 2 > runtime_.settings.retention.history_size;
    if (to == QueueId::history && (surplus(to) >= min_sweep || is_well_over)) {
      wake();
    } else {
      wake_by(next_expiry_);
    }
  }
}

void History::on_collected(Delivery& reply) {
  if (reply.progress.attempts > 0) return;
  reply.progress.attempts = 1;
  deliveries_.touch(reply);
  if (reply.progress.queue == QueueId::outcomes) {
    shed_up_to_ = std::min(shed_up_to_, reply.progress.position - 1);
  }
}

void History::on_disk_shortfall(std::uint64_t bytes) {
  shortfall_ = bytes;
  disk_is_tight_ = bytes > 0;
  if (disk_is_tight_) wake();
}

std::uint64_t History::reply_bytes_to_shed() {
  const std::uint64_t held = totals(QueueId::outcomes)->size;
  const std::uint64_t over = held - std::min(held, runtime_.settings.retention.replies_size);
  return std::max(over, std::min(held, shortfall_));
}

// Their requests stay, so a repeat is still known, and is told that its reply has gone.
void History::shed_replies() {
  const std::uint64_t bytes = reply_bytes_to_shed();
  if (bytes == 0 || runtime_.now() < next_shedding_) return;
  ++sweeps_under_way_;
  const store::Span span{.queue = QueueId::outcomes, .after = shed_up_to_, .limit = max_sweep};
  runtime_.batcher.read(
      [span, bytes](store::Reader& reader) { return read_spare(reader, span, bytes); },
      [this, span](Spare spare) {
        if (shed_up_to_ == span.after) shed_up_to_ = spare.reached;
        if (spare.is_all && spare.replies.empty()) next_shedding_ = runtime_.now() + shedding_pause;
        for (const store::RetentionRow& reply : spare.replies) {
          shortfall_ -= std::min(shortfall_, reply.size);
        }
        swept_.push_back({.span = span, .rows = std::move(spare.replies)});
        wake();
      });
}

HistoryShares::Amount History::room() const {
  const Retention& retention = runtime_.settings.retention;
  return {retention.history_messages, disk_is_tight_ ? 0 : retention.history_size};
}

// How many of its oldest deliveries put the queue over its bounds.
std::size_t History::surplus(QueueId queue) {
  const Retention& retention = runtime_.settings.retention;
  const store::QueueTotals& held = *totals(queue);
  if (queue == QueueId::outcomes) return held.count - std::min(held.count, retention.max_outcomes);
  if (queue != QueueId::history || held.count == 0) return 0;
  const std::uint64_t fitting = room().size / std::max<std::uint64_t>(1, held.size / held.count);
  return held.count - std::min({held.count, retention.history_messages, fitting});
}

void History::advance() {
  if (!swept_.empty()) {
    let_go_of_swept();
    wake_by(next_expiry_);
    if (reply_bytes_to_shed() > 0 && runtime_.now() >= next_shedding_) wake();
    return;
  }
  if (sweeps_under_way_ > 0 || runtime_.stopping) return;
  const Instant now = runtime_.now();
  const bool expire = now >= next_expiry_;
  if (expire) next_expiry_ = now + expiry_period;

  const std::array<std::pair<QueueId, Duration>, 4> lifetimes = {{
      {QueueId::history, runtime_.settings.retention.outcomes},
      {QueueId::outcomes, runtime_.settings.retention.outcomes},
      {QueueId::discarded, undo_period},
      {QueueId::awaiting, Duration(0)},
  }};
  for (const auto& [queue, lifetime] : lifetimes) {
    if (count(queue) == 0) continue;
    wake_by(next_expiry_);
    if (const std::size_t over = surplus(queue);
        over > 0 && (expire || over >= min_sweep || queue == QueueId::history)) {
      sweep_surplus(queue, std::min(over, max_sweep));
    } else if (expire) {
      sweep(queue, now - lifetime, max_sweep);
    } else if (queue == QueueId::outcomes) {
      shed_replies();
    }
  }
}

void History::sweep(QueueId queue, Instant older_than, std::size_t limit) {
  begin({.span = {.queue = queue, .up_to = older_than.time_since_epoch().count(), .limit = limit}});
}

// It reads more than must go, to get past those that are within a share, or in use.
void History::sweep_surplus(QueueId queue, std::size_t surplus) {
  const auto after = queue == QueueId::history ? shares_.divide(room()) : std::nullopt;
  if (!after) return sweep(queue, never, surplus);
  begin({.span = {.queue = queue, .after = *after, .limit = surplus + 2 * spared_},
         .surplus = surplus});
}

void History::begin(Pass pass) {
  ++sweeps_under_way_;
  const store::Span span = pass.span;
  runtime_.batcher.read([span](store::Reader& reader) { return read_swept(reader, span); },
                        [this, pass = std::move(pass)](Swept swept) mutable {
                          holders_.merge(swept.holders);
                          pass.rows = std::move(swept.rows);
                          swept_.push_back(std::move(pass));
                          wake();
                        });
}

// Only now, when every other read of that batch has taken into memory the rows that it found.
void History::let_go_of_swept() {
  for (const Pass& pass : std::exchange(swept_, {})) {
    const auto goes = [&](const store::RetentionRow& row) { return let_go(pass.span.queue, row); };
    const std::size_t gone = pass.surplus > 0
                                 ? let_go_fairly(pass)
                                 : static_cast<std::size_t>(std::ranges::count_if(pass.rows, goes));
    if (--sweeps_under_way_ == 0) holders_.clear();
    if (pass.surplus == 0 && gone < pass.rows.size())
      next_shedding_ = runtime_.now() + shedding_pause;
    if (gone > max_sweep / 2) next_expiry_ = runtime_.now();
  }
}

std::size_t History::let_go_fairly(const Pass& pass) {
  std::size_t gone = 0;
  std::vector<store::RetentionRow> left;
  spared_ = 0;
  for (const store::RetentionRow& resting : pass.rows) {
    const bool is_due = gone < pass.surplus;
    if (is_due && shares_.has_too_much(resting.endpoint) && let_go(QueueId::history, resting)) {
      ++gone;
    } else {
      if (is_due) ++spared_;
      left.push_back(resting);
    }
  }
  if (!pass.rows.empty()) shares_.note_swept(pass.span.after, pass.rows.back().position, left);
  const bool may_find_more = spared_ > 0 && (gone > 0 || pass.rows.size() == pass.span.limit);
  if (gone < pass.surplus && may_find_more) wake();
  return gone;
}

bool History::let_go(QueueId queue, const store::RetentionRow& resting) {
  if (queue == QueueId::awaiting) {
    deliveries_.with(resting.id, Deliveries::Need::record, [this](const DeliveryPtr& request) {
      if (request && request->state() == State::awaiting_reply) on_overdue_(*request);
    });
    return true;
  }
  // One that is in use may have changed since it was read; a later sweep will find it again.
  if (deliveries_.in_memory(resting.id)) return false;

  const bool stays = queue == QueueId::history && resting.kept;
  if (stays) {
    runtime_.batcher.write(store::Placement{resting.id, QueueId::outcomes});
  } else {
    runtime_.batcher.write(store::Erase<store::Progress>{resting.id});
  }
  if ((!stays || resting.kind != Kind::reply) && frees_its_body(resting)) {
    runtime_.batcher.write(store::Erase<store::Message>{resting.message});
  }
  if (queue == QueueId::history) shares_.remove(resting.endpoint, {1, resting.size});
  count_move(queue, stays ? QueueId::outcomes : QueueId::none, resting.size, resting.kind);
  return true;
}

bool History::frees_its_body(const store::RetentionRow& resting) {
  if (!resting.shared) return true;
  const auto holders = holders_.find(resting.message);
  return holders != holders_.end() && holders->second.erase(resting.id) == 1 &&
         holders->second.empty();
}

}  // namespace rmproxy::core
