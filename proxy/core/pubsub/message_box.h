// The message box. A publishing endpoint's lanes end here rather than at a target.
//
// Promise: routing is one step in memory, so a message's deliveries and what it does to
//          conversations commit together. The published delivery becomes the first subscriber's;
//          the others get copies that point to the same body.
#pragma once

#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "proxy/core/pubsub/conversations.h"
#include "proxy/core/pubsub/followers.h"
#include "proxy/core/source/lanes.h"
#include "proxy/routing/subscriptions.h"

namespace rmproxy::core {

class MessageBox final : public Receiver {
 public:
  MessageBox(Runtime& runtime, Deliveries& deliveries, Settlement& settlement, Lanes& lanes);

  // Takes it out of its lane; false if that will happen only once the store has been asked.
  // Its message must be in memory.
  bool take(Lane& /*lane*/, const DeliveryPtr& delivery) override { return route(delivery); }

  // One that was waiting for its conversation when the store was loaded.
  void restore(const DeliveryPtr& follower);
  void forget(const Endpoint& endpoint);

  const routing::Subscriptions& subscriptions() const;
  Conversations& conversations() const { return *conversations_; }
  // Since this process loaded the store.
  std::uint64_t times_matched(const routing::Subscription& subscription) const;

 private:
  // What the store said of the values that a request would start its answerer's set with.
  struct Clearance {
    std::string key;
    DeliveryPtr holder;
  };

  routing::Publication publication_of(Delivery& delivery) const;
  routing::IsOpen is_open() const;
  bool route(const DeliveryPtr& delivery);
  bool route(const DeliveryPtr& delivery, const routing::Publication& publication,
             const Clearance& clearance);
  bool route_request(const DeliveryPtr& request, const routing::Publication& publication,
                     const routing::Decision& decision, const Clearance& clearance);
  void clear_first(const DeliveryPtr& request, const routing::Publication& publication,
                   const std::string& key);
  std::string obstacle_to(const Delivery& delivery, const routing::Decision& decision) const;
  void share_out(const DeliveryPtr& delivery, const routing::Publication& publication,
                 const routing::Decision& decision, std::string correlation);
  void hold(const DeliveryPtr& follower, const routing::Publication& publication,
            const routing::Match& awaited);
  void advance_conversations(const routing::Decision& decision);

  Runtime& runtime_;
  Deliveries& deliveries_;
  Settlement& settlement_;
  Lanes& lanes_;
  std::shared_ptr<Conversations> conversations_;
  std::shared_ptr<Followers> followers_;
  std::unordered_set<DeliveryId> being_cleared_;
  std::unordered_map<std::string, std::uint64_t> times_matched_;  // By name, to outlast a reload.
};

}  // namespace rmproxy::core
