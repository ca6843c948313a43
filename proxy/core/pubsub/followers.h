// Messages that came before the one that starts their conversation, and wait for it.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "proxy/core/source/settlement.h"
#include "proxy/routing/filter.h"

namespace rmproxy::core {

class Followers final : public Actor {
 public:
  struct Follower {
    DeliveryPtr delivery;
    routing::Publication publication;
  };

  Followers(Runtime& runtime, Deliveries& deliveries, Settlement& settlement)
      : Actor(runtime.scheduler),
        runtime_(runtime),
        deliveries_(deliveries),
        settlement_(settlement) {}

  // One that has waited before keeps its deadline.
  void hold(Follower follower, const std::string& values, Duration wait);
  // Those that wait for these values, in the order in which they began to.
  std::vector<Follower> release(const std::string& values);
  // Keeps a published message for the operator, or tells a request's caller the cause.
  void keep_unrouted(Delivery& delivery, const std::string& cause, const std::string& details);
  void forget(const Endpoint& endpoint);

 private:
  using Key = std::pair<std::string, DeliveryId>;  // The values come first.
  struct Held {
    Follower follower;
    Instant deadline;
  };

  void advance() override;
  Follower take(const Key& key);

  Runtime& runtime_;
  Deliveries& deliveries_;
  Settlement& settlement_;
  std::map<Key, Held> held_;
  std::set<std::pair<Instant, Key>> by_deadline_;
};

}  // namespace rmproxy::core
