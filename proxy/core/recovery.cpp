#include "proxy/core/recovery.h"

#include "base/log.h"
#include "proxy/core/deliveries/history.h"
#include "proxy/core/destination/inbound_sequences.h"
#include "proxy/core/source/lanes.h"
#include "proxy/core/pubsub/message_box.h"
#include "proxy/core/source/outbound_sequences.h"
#include "proxy/core/egress/polls.h"
#include "proxy/core/source/settlement.h"
#include "store/backup.h"

namespace rmproxy::core {
namespace {

void restore_counts(Context& context, const store::Snapshot& snapshot) {
  for (const auto& [name, counts] : snapshot.counts) {
    Endpoint& endpoint = context.endpoint(name);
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
  for (auto& [name, endpoint] : context.endpoints) {
    endpoint.paused = snapshot.facts.contains(paused_fact(name));
  }
}

void resume(Context& context, const DeliveryPtr& delivery) {
  if (delivery->state() == State::sending) {
    resolve_doubt(context, *delivery, Blame::our_crash, "the proxy stopped while sending it");
  } else if (delivery->state() == State::unacknowledged) {
    OutboundSequence* sequence = context.outbound->find(delivery->progress.outbound);
    if (sequence == nullptr) {
      resolve_doubt(context, *delivery, Blame::our_crash, "the record of its sequence is missing");
      return;
    }
    sequence->restore(delivery);
    if (!delivery->message()) {
      sequence->release(*delivery, Ending::taken_back);
      ++delivery->progress.redeliveries;  // It may have been sent before the damage.
      give_up(context, *delivery, "its stored body is damaged");
    }
  }
}

// Only damage puts a delivery in a queue that does not exist, where nothing would ever find it.
void set_aside_strays(Context& context, QueueId queue, std::size_t count) {
  const store::Span span{.queue = queue, .limit = count};
  context.batcher.read([span](store::Reader& reader) { return reader.deliveries(span); },
                       [&context, queue](std::vector<store::Delivery> rows) {
                         for (store::Delivery& row : rows) {
                           const DeliveryPtr stray = context.deliveries->adopt({std::move(row)});
                           if (stray->progress.queue != queue) continue;
                           context.deliveries->set_aside(*stray, State::dead,
                                                         "the record of its lane is missing");
                         }
                       });
}

// Its number can never be sent, so its sequence must not wait for it.
void end_sequence_of(Context& context, const store::Progress& damaged) {
  if (OutboundSequence* sequence = context.outbound->find(damaged.outbound)) sequence->terminate();
}

// Any store may be older than what partners have seen.
void restore_sequences(Context& context, store::Snapshot& snapshot) {
  for (auto& [record, progress] : std::exchange(snapshot.inbound, {})) {
    context.inbound->restore(std::move(record), progress).suspect_forgetting();
  }
  for (; !snapshot.calls.empty(); snapshot.calls.pop_front()) {
    const store::OpenCall& call = snapshot.calls.front();
    if (InboundSequence* sequence = context.inbound->find(call.inbound)) sequence->restore(call);
  }
  // Only now, when the memory of those records is free again.
  for (store::Lane& lane : std::exchange(snapshot.lanes, {})) {
    const std::int64_t last_position = snapshot.queues[lane.id].last_position;
    context.lanes->restore(std::move(lane), last_position);
  }
  for (auto& [record, progress] : snapshot.outbound) {
    context.outbound->restore(std::move(record), progress).check_numbering();
  }
}

// Whether the store is a backup that is used for the first time.
bool take_up_backup(Context& context, store::Snapshot& snapshot) {
  if (snapshot.facts[store::backup_fact].empty()) return false;
  log::warning({},
               "the store is a backup: what was accepted after it is gone from it, what it holds "
               "is flagged as a possible repeat, and the sequences of callers are ended");
  context.ids.mark_loaded_as_copied();
  context.batcher.write(store::Fact{store::backup_fact, ""});
  return true;
}

// Their sources believe that we have messages which we do not, and will not send those again.
void end_sequences_of_callers(Context& context) {
  for (const auto& [id, sequence] : context.inbound->all()) {
    if (sequence->record().role == store::InboundRole::requests) sequence->terminate_with_offer();
  }
}

}  // namespace

void recover(Context& context, store::Snapshot snapshot) {
  const bool is_backup = take_up_backup(context, snapshot);
  restore_counts(context, snapshot);
  restore_sequences(context, snapshot);
  for (store::Poll& poll : snapshot.polls) context.polls->restore(std::move(poll));

  for (store::Conversation& conversation : snapshot.conversations) {
    context.box->conversations().restore(std::move(conversation));
  }

  std::vector<DeliveryPtr> on_the_wire;
  for (store::Loaded& loaded : snapshot.under_way) {
    const store::Progress stored = loaded.delivery.progress;
    const DeliveryPtr delivery = context.deliveries->adopt(std::move(loaded));
    if (delivery->state() != stored.state) end_sequence_of(context, stored);
    if (delivery->state() == State::waiting) context.box->restore(delivery);
    InboundSequence* sequence = context.inbound->find(delivery->origin.inbound);
    if (sequence != nullptr && !sequence->is_terminated()) sequence->restore(delivery);
    Lane* lane = context.lanes->find(delivery->progress.queue);
    if (lane != nullptr &&
        (delivery->state() == State::sending || delivery->state() == State::unacknowledged)) {
      lane->adopt(delivery);
      on_the_wire.push_back(delivery);
    }
  }
  for (const DeliveryPtr& delivery : on_the_wire) resume(context, delivery);
  for (const auto& [queue, totals] : snapshot.queues) {
    const bool exists = context.lanes->find(queue) != nullptr ||
                        (queue <= QueueId::none && queue >= QueueId::awaiting);
    if (!exists) set_aside_strays(context, queue, totals.count);
  }
  if (is_backup) end_sequences_of_callers(context);
  context.history->wake();
}

void take_over(Context& context, Settings settings, store::Snapshot snapshot) {
  // Of the endpoints that it has, the core knows better than the snapshot.
  for (const auto& [name, endpoint] : context.endpoints) {
    snapshot.facts.erase(paused_fact(name));
    if (endpoint.paused) snapshot.facts.emplace(paused_fact(name), "");
  }
  context.ids.continue_from(snapshot.facts);
  context.history->add(snapshot.queues);
  context.configure(std::move(settings));
  recover(context, std::move(snapshot));
}

}  // namespace rmproxy::core
