// The open conversations: which subscriber holds which values of its correlation set.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "proxy/core/runtime/runtime.h"

namespace rmproxy::core {

class Conversations final : public Actor {
 public:
  using Key = std::pair<std::string, std::string>;  // The subscriber and the values.

  explicit Conversations(Runtime& runtime) : Actor(runtime.scheduler), runtime_(runtime) {}

  void restore(store::Conversation record);
  bool is_open(const Key& key) const { return open_.contains(key); }
  // Counts a message, which opens the conversation if need be and puts off its timeout.
  void extend(const Key& key);
  void end(const Key& key);
  void forget(const Endpoint& endpoint);

  const std::map<Key, store::Conversation>& all() const { return open_; }

 private:
  void advance() override;

  Runtime& runtime_;
  std::map<Key, store::Conversation> open_;
  std::set<std::pair<Instant, const Key*>> by_expiry_;
};

}  // namespace rmproxy::core
