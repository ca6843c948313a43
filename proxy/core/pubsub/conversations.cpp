#include "proxy/core/pubsub/conversations.h"

#include "base/log.h"

namespace rmproxy::core {
namespace {

// So that a long downtime does not make one huge commit.
constexpr int max_expiries_at_once = 1024;

}  // namespace

void Conversations::restore(store::Conversation record) {
  Key key{record.endpoint, record.correlation};
  const auto entry = open_.emplace(std::move(key), std::move(record)).first;
  by_expiry_.emplace(entry->second.expires_at, &entry->first);
  wake_by(entry->second.expires_at);
}

void Conversations::extend(const Key& key) {
  const Instant now = runtime_.now();
  const auto [entry, is_new] = open_.try_emplace(key);
  store::Conversation& record = entry->second;
  if (is_new) {
    record = {.id = runtime_.ids.next<store::ConversationId>(),
              .endpoint = key.first,
              .correlation = key.second,
              .started_at = now};
  }
  by_expiry_.erase({record.expires_at, &entry->first});
  record.expires_at = now + runtime_.endpoint(key.first).settings().correlation_timeout;
  ++record.messages;
  by_expiry_.emplace(record.expires_at, &entry->first);
  runtime_.batcher.write(std::make_shared<const store::Conversation>(record));
  wake_by(record.expires_at);
}

void Conversations::end(const Key& key) {
  const auto entry = open_.find(key);
  if (entry == open_.end()) return;
  runtime_.batcher.write(store::Erase<store::Conversation>{entry->second.id});
  by_expiry_.erase({entry->second.expires_at, &entry->first});
  open_.erase(entry);
}

void Conversations::advance() {
  if (runtime_.stopping) return;
  const Instant now = runtime_.now();
  for (int ended = 0; !by_expiry_.empty(); ++ended) {
    const auto [expires_at, key] = *by_expiry_.begin();
    if (expires_at > now || ended == max_expiries_at_once) {
      wake_by(std::max(expires_at, now + Duration(10)));
      return;
    }
    log::info({.endpoint = key->first}, "the conversation with {} has timed out", key->second);
    end(*key);
  }
}

void Conversations::forget(const Endpoint& endpoint) {
  std::erase_if(by_expiry_,
                [&](const auto& each) { return each.second->first == endpoint.name(); });
  std::erase_if(open_, [&](const auto& entry) { return entry.first.first == endpoint.name(); });
}

}  // namespace rmproxy::core
