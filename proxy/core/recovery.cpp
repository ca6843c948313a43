#include "proxy/core/recovery.h"

#include "base/log.h"
#include "store/backup.h"

namespace rmproxy::core {
namespace {

void restore_counts(Parts& parts, const store::Snapshot& snapshot) {
  for (const auto& [name, counts] : snapshot.counts) {
    Endpoint& endpoint = parts.runtime.endpoint(name);
    for (std::size_t state = 0; state < counts.size(); ++state) {
      endpoint.counts[state] = is_final(static_cast<State>(state)) ? 0 : counts[state];
    }
    if (!endpoint.is_configured() && endpoint.backlog() > 0) {
      log::warning({.endpoint = name},
                   "the configuration no longer has this endpoint; its {} messages are kept until "
                   "it does",
                   endpoint.backlog());
    }
  }
}

void resume(Parts& parts, const DeliveryPtr& delivery) {
  if (delivery->state() == State::sending) {
    parts.settlement.resolve_doubt(*delivery, Blame::our_crash,
                                   "the proxy stopped while sending it");
  } else if (delivery->state() == State::unacknowledged) {
    OutboundSequence* sequence = parts.outbound.find(delivery->progress.outbound);
    if (sequence == nullptr) {
      parts.settlement.resolve_doubt(*delivery, Blame::our_crash,
                                     "the record of its sequence is missing");
      return;
    }
    sequence->restore(delivery);
    if (!delivery->message()) {
      sequence->release(*delivery, Ending::taken_back);
      ++delivery->progress.redeliveries;  // It may have been sent before the damage.
      parts.settlement.give_up(*delivery, "its stored body is damaged");
    }
  }
}

// Only damage puts a delivery in a queue that does not exist, where nothing would ever find it.
void set_aside_strays(Parts& parts, QueueId queue, std::size_t count) {
  const store::Span span{.queue = queue, .limit = count};
  parts.runtime.batcher.read([span](store::Reader& reader) { return reader.deliveries(span); },
                             [&parts, queue](std::vector<store::Delivery> rows) {
                               for (store::Delivery& row : rows) {
                                 const DeliveryPtr stray = parts.deliveries.adopt({std::move(row)});
                                 if (stray->progress.queue != queue) continue;
                                 parts.deliveries.set_aside(*stray, State::dead,
                                                            "the record of its lane is missing");
                               }
                             });
}

// Its number can never be sent, so its sequence must not wait for it.
void end_sequence_of(Parts& parts, const store::Progress& damaged) {
  if (OutboundSequence* sequence = parts.outbound.find(damaged.outbound)) sequence->terminate();
}

// Any store may be older than what partners have seen.
void restore_sequences(Parts& parts, store::Snapshot& snapshot) {
  for (auto& [record, progress] : std::exchange(snapshot.inbound, {})) {
    parts.inbound.restore(std::move(record), progress).suspect_forgetting();
  }
  for (; !snapshot.calls.empty(); snapshot.calls.pop_front()) {
    const store::OpenCall& call = snapshot.calls.front();
    if (InboundSequence* sequence = parts.inbound.find(call.inbound)) sequence->restore(call);
  }
  // Only now, when the memory of those records is free again.
  for (store::Lane& lane : std::exchange(snapshot.lanes, {})) {
    const std::int64_t last_position = snapshot.queues[lane.id].last_position;
    parts.lanes.restore(std::move(lane), last_position);
  }
  for (auto& [record, progress] : snapshot.outbound) {
    parts.outbound.restore(std::move(record), progress).check_numbering();
  }
}

// Whether the store is a backup that is used for the first time.
bool take_up_backup(Parts& parts, store::Snapshot& snapshot) {
  if (snapshot.facts[store::backup_fact].empty()) return false;
  log::warning({},
               "the store is a backup: what was accepted after it is gone from it, what it holds "
               "is flagged as a possible repeat, and the sequences of callers are ended");
  parts.runtime.ids.mark_loaded_as_copied();
  parts.runtime.batcher.write(store::Fact{store::backup_fact, ""});
  return true;
}

// Their sources believe that we have messages which we do not, and will not send those again.
void end_sequences_of_callers(Parts& parts) {
  for (const auto& [id, sequence] : parts.inbound.all()) {
    if (sequence->record().role == store::InboundRole::requests) sequence->terminate_with_offer();
  }
}

}  // namespace

void recover(Parts& parts, store::Snapshot snapshot) {
  const bool is_backup = take_up_backup(parts, snapshot);
  restore_counts(parts, snapshot);
  parts.pauses->restore(snapshot.facts);
  restore_sequences(parts, snapshot);
  for (store::Poll& poll : snapshot.polls) parts.polls.restore(std::move(poll));

  for (store::Conversation& conversation : snapshot.conversations) {
    parts.box.conversations().restore(std::move(conversation));
  }

  std::vector<DeliveryPtr> on_the_wire;
  for (store::Loaded& loaded : snapshot.under_way) {
    const store::Progress stored = loaded.delivery.progress;
    const DeliveryPtr delivery = parts.deliveries.adopt(std::move(loaded));
    if (delivery->state() != stored.state) end_sequence_of(parts, stored);
    if (delivery->state() == State::waiting) parts.box.restore(delivery);
    InboundSequence* sequence = parts.inbound.find(delivery->origin.inbound);
    if (sequence != nullptr && !sequence->is_terminated()) sequence->restore(delivery);
    Lane* lane = parts.lanes.find(delivery->progress.queue);
    if (lane != nullptr &&
        (delivery->state() == State::sending || delivery->state() == State::unacknowledged)) {
      lane->adopt(delivery);
      on_the_wire.push_back(delivery);
    }
  }
  for (const DeliveryPtr& delivery : on_the_wire) resume(parts, delivery);
  for (const auto& [queue, totals] : snapshot.queues) {
    const bool exists = parts.lanes.find(queue) != nullptr ||
                        (queue <= QueueId::none && queue >= QueueId::awaiting);
    if (!exists) set_aside_strays(parts, queue, totals.count);
  }
  if (is_backup) end_sequences_of_callers(parts);
  parts.history->wake();
}

}  // namespace rmproxy::core
