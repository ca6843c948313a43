#include "proxy/core/pubsub/message_box.h"
#include "tests/proxy/core/fixture.h"

namespace rmproxy::core {
namespace {

// "orders" publishes messages of the type "urn:o#Order".
struct PubsubLayer : SourceLayer {
  Receiver& receiver_for(const Lane& lane) override {
    return lane.endpoint().settings().publishes ? box : SourceLayer::receiver_for(lane);
  }

  void subscribe(std::vector<routing::Subscription> subscriptions) {
    orders->publishes = true;
    orders->target = nullptr;
    for (routing::Subscription& subscription : subscriptions) {
      subscription.type = "urn:o#Order";
      add_endpoint(subscription.subscriber);
    }
    settings.subscriptions = std::make_shared<routing::Subscriptions>(std::move(subscriptions));
    configure();
  }
  DeliveryPtr publish(store::Origin origin = {}, const std::string& type = "urn:o#Order") {
    DeliveryPtr delivery = enqueue("order", std::move(origin));
    delivery->reading = std::make_shared<routing::Reading>(routing::Reading{type});
    return delivery;
  }
  Texts stored_endpoints() const {
    Texts names;
    for (const auto& [id, row] : database.all_deliveries()) names.push_back(row.origin.endpoint);
    return names;
  }

  MessageBox box{runtime, deliveries, settlement, lanes};
};

TEST_F(PubsubLayer, AllSubscribersDeliveriesCommitTogetherAndShareOneBody) {
  subscribe({{"billing"}, {"audit"}});
  publish();
  run();
  perform(database, runtime.batcher.seal());
  EXPECT_EQ(stored_endpoints(), (Texts{"billing", "audit"}));
  EXPECT_EQ(database.message_count(), 1U);
}

TEST_F(PubsubLayer, ASharedBodyLastsUntilItsLastSubscriberHasIt) {
  settings.retention.history_messages = 0;
  subscribe({{"billing"}, {"audit"}});
  publish();
  commit();
  answer(0, answer_of(Outcome::Kind::taken));
  pass(2s);
  EXPECT_EQ(database.message_count(), 1U);
  answer(1, answer_of(Outcome::Kind::taken));
  pass(2s);
  EXPECT_EQ(database.message_count(), 0U);
}

TEST_F(PubsubLayer, AMessageThatNobodyTakesIsKept) {
  subscribe({{"billing"}});
  const DeliveryId id = publish({}, "urn:o#Other")->id();
  commit();
  EXPECT_EQ(stored_state(id), State::unmatched);
  EXPECT_TRUE(shell.sent.empty());
}

TEST_F(PubsubLayer, ARequestWithTwoAnswerersGoesToNeither) {
  subscribe({{"billing"}, {"audit"}});
  const DeliveryId id = publish({.kind = Kind::request})->id();
  commit();
  EXPECT_EQ(stored_state(id), State::withdrawn);
  EXPECT_TRUE(shell.sent.empty());
}

TEST_F(PubsubLayer, AMessageThatComesBackSkipsTheSubscriberThatItCameThrough) {
  subscribe({{"billing"}, {"audit"}});
  const DeliveryPtr first = publish();
  commit();
  publish({.trail = first->origin.trail});
  commit();
  EXPECT_EQ(stored_endpoints(), (Texts{"billing", "audit", "audit"}));
}

TEST_F(PubsubLayer, AMessageAtMaxHopsBecomesADeadLetter) {
  settings.limits.max_hops = 2;
  subscribe({{"billing"}});
  const DeliveryId within = publish({.trail = "a@1"})->id();
  const DeliveryId beyond = publish({.trail = "a@1, b@2"})->id();
  commit();
  EXPECT_EQ(stored_state(within), State::sending);
  EXPECT_EQ(stored_state(beyond), State::dead);
}

}  // namespace
}  // namespace rmproxy::core
