#include "proxy/core/destination/inbound_sequences.h"

#include <algorithm>

#include "base/lookup.h"

namespace rmproxy::core {
namespace {

std::size_t offer_key(const std::string& endpoint, const std::string& caller,
                      const std::string& offered) {
  return std::hash<std::string>()(scoped(endpoint, caller, offered));
}

std::vector<std::size_t> offer_keys(const store::Inbound& record) {
  if (record.offered.empty()) return {};
  std::vector keys{offer_key(record.endpoint, record.caller, record.offered)};
  if (const std::string place(place_of(record.caller)); !place.empty()) {
    keys.push_back(offer_key(record.endpoint, place, record.offered));
  }
  return keys;
}

bool counts_toward_limit(const store::Inbound& record) {
  return record.role != store::InboundRole::offered_replies;
}

}  // namespace

InboundSequence& InboundSequences::restore(store::Inbound stored,
                                           const store::InboundProgress& progress) {
  const auto sequence = std::make_shared<InboundSequence>(*this, std::move(stored), progress);
  const store::Inbound& record = sequence->record();
  sequences_.emplace(record.id, sequence);
  by_identifier_.emplace(record.identifier, sequence.get());
  for (const std::size_t key : offer_keys(record)) by_offer_.emplace(key, sequence.get());
  if (!sequence->is_terminated() && counts_toward_limit(record)) {
    ++open_;
    ++open_by_caller_[record.caller];
  }
  sequence->wake();
  return *sequence;
}

InboundSequence& InboundSequences::open(store::Inbound record) {
  record.created_at = runtime.now();
  runtime.batcher.write(std::make_shared<const store::Inbound>(record));
  return restore(std::move(record), {});
}

// The last tenth is for callers that have few, so that no one caller can take them all.
bool InboundSequences::has_room_for(const std::string& caller) const {
  const std::size_t limit = runtime.settings.limits.max_sequences;
  const std::size_t reserve = std::max<std::size_t>(1, limit / 10);
  if (open_ >= limit) return false;
  const auto own = open_by_caller_.find(caller);
  return open_ + reserve < limit || own == open_by_caller_.end() || own->second < reserve / 100;
}

InboundSequence* InboundSequences::find(SequenceId id) const { return pointer_in(sequences_, id); }

InboundSequence* InboundSequences::find(const std::string& identifier) const {
  return pointer_in(by_identifier_, identifier);
}

InboundSequence* InboundSequences::find_by_offer(const Endpoint& endpoint,
                                                 const std::string& caller,
                                                 const std::string& offered,
                                                 ShownContext context) const {
  InboundSequence* newest = nullptr;
  const std::string_view identity = identity_of(caller);
  for (auto [entry, end] = by_offer_.equal_range(offer_key(endpoint.name(), caller, offered));
       entry != end; ++entry) {
    const store::Inbound& record = entry->second->record();
    const bool fits =
        record.offered == offered && record.endpoint == endpoint.name() &&
        may_reach(context, record.context) &&
        (identity_of(record.caller) == identity || place_of(record.caller) == identity);
    if (fits && (newest == nullptr || record.id > newest->id())) newest = entry->second;
  }
  return newest;
}

void InboundSequences::on_terminated(const InboundSequence& sequence) {
  const store::Inbound& record = sequence.record();
  if (!counts_toward_limit(record)) return;
  --open_;
  if (--open_by_caller_[record.caller] == 0) open_by_caller_.erase(record.caller);
}

void InboundSequences::remove(const InboundSequence& sequence) {
  const store::Inbound& record = sequence.record();
  for (const std::size_t key : offer_keys(record)) {
    const auto [first, end] = by_offer_.equal_range(key);
    by_offer_.erase(
        std::find_if(first, end, [&](const auto& entry) { return entry.second == &sequence; }));
  }
  by_identifier_.erase(record.identifier);
  sequences_.erase(sequence.id());
}

void InboundSequences::forget(const Endpoint& endpoint) {
  for (auto next = sequences_.begin(); next != sequences_.end();) {
    const std::shared_ptr<InboundSequence> sequence = (next++)->second;
    if (&sequence->endpoint() != &endpoint) continue;
    if (!sequence->is_terminated()) on_terminated(*sequence);
    remove(*sequence);
  }
}

}  // namespace rmproxy::core
