#include "tests/proxy/core/fixture.h"

namespace rmproxy::core {
namespace {

TEST_F(DeliveriesLayer, AMessageAndItsDeliveryCommitInOneBatch) {
  const DeliveryId id = create("one")->id();
  perform(database, runtime.batcher.seal());
  EXPECT_EQ(stored_state(id), State::queued);
  const MessagePtr message = database.message(database.delivery(id)->origin.message);
  ASSERT_TRUE(message);
  EXPECT_EQ(message->action, "one");
}

TEST_F(DeliveriesLayer, AnOlderRowNeverOverridesADeliveryThatIsInUse) {
  const DeliveryPtr delivery = create("one");
  commit();
  deliveries.begin_attempt(*delivery, State::sending);
  EXPECT_EQ(deliveries.adopt({*database.delivery(delivery->id())}), delivery);
  EXPECT_EQ(delivery->state(), State::sending);
}

TEST_F(DeliveriesLayer, ADamagedRowBecomesADeadLetterThatIsFlaggedAsARepeat) {
  const DeliveryId id = create("one")->id();
  commit();
  store::Delivery row = *database.delivery(id);
  row.origin.reply_address = "damaged";
  const DeliveryPtr adopted = deliveries.adopt({row});
  commit();
  EXPECT_EQ(stored_state(id), State::dead);
  EXPECT_EQ(adopted->progress.redeliveries, 1);
  EXPECT_EQ(adopted->origin.reply_address, "");
}

TEST_F(DeliveriesLayer, AKeyIsFoundEvenIfItWasTakenWhileTheStoreWasBeingAsked) {
  DeliveryPtr found;
  deliveries.look_up({.own = "key"}, {}, [&](const Earlier& earlier) { found = earlier.own; });
  perform(database, runtime.batcher.seal());
  const DeliveryPtr rival = create("one", {.key = "key"});
  runtime.batcher.committed();
  EXPECT_EQ(found, rival);
}

TEST_F(DeliveriesLayer, AFullHistoryGivesUpBodiesButNoKeyAndNoDeadLetter) {
  settings.retention.history_messages = 0;
  configure();
  DeliveryPtr keyed = create("keyed", {.key = "key"});
  keyed->progress.kept = true;
  deliveries.settle(*std::exchange(keyed, nullptr), State::delivered);
  deliveries.settle(*create("plain"), State::delivered);
  deliveries.set_aside(*create("dead"), State::dead, "refused");
  commit();
  pass(2s);
  EXPECT_TRUE(database.with_key("key"));
  EXPECT_EQ(database.all_deliveries().size(), 2U);
  ASSERT_EQ(database.message_count(), 1U);
  EXPECT_EQ(database.all_messages().begin()->second->action, "dead");
}

TEST_F(DeliveriesLayer, TheHistoryIsTakenFromWhoeverHasMoreThanAnEqualShare) {
  settings.retention.history_messages = 300;
  configure();
  using Counts = std::map<std::string, int>;
  const auto after = [&](const std::string& name, int messages) {
    for (int i = 0; i < messages; ++i) {
      deliveries.settle(*deliveries.create(runtime.endpoint(name), {}, message_with("")),
                        State::delivered);
    }
    commit();
    pass(2s);
    Counts kept;
    for (const auto& [id, row] : database.all_deliveries()) ++kept[row.origin.endpoint];
    return kept;
  };
  EXPECT_EQ(after("quiet", 20), (Counts{{"quiet", 20}}));
  EXPECT_EQ(after("busy", 2000), (Counts{{"quiet", 20}, {"busy", 280}}));
  EXPECT_EQ(after("busy", 1), (Counts{{"quiet", 20}, {"busy", 280}}));
  EXPECT_EQ(after("quiet", 500), (Counts{{"quiet", 150}, {"busy", 150}}));
  EXPECT_EQ(after("third", 100), (Counts{{"quiet", 100}, {"busy", 100}, {"third", 100}}));
}

TEST_F(DeliveriesLayer, AnOutcomeAndItsAuditEntryCommitInOneBatch) {
  const DeliveryPtr delivery = create("one");
  commit();
  deliveries.settle(*delivery, State::delivered);
  perform(database, runtime.batcher.seal());
  EXPECT_EQ(stored_state(delivery->id()), State::delivered);
  ASSERT_EQ(database.all<store::AuditBlock>().size(), 1U);
  EXPECT_EQ(database.all<store::AuditBlock>().begin()->second.lowest, delivery->id());
}

TEST_F(DeliveriesLayer, ARequestIsOverdueOnlyAfterItsDeadline) {
  const DeliveryPtr request = create("ask", {.kind = Kind::request});
  deliveries.set_state(*request, State::awaiting_reply);
  deliveries.place(*request, QueueId::awaiting, (shell.time + 1min).time_since_epoch().count());
  pass(59s);
  EXPECT_TRUE(overdue.empty());
  pass(2s);
  EXPECT_EQ(overdue, std::vector{request->id()});
}

}  // namespace
}  // namespace rmproxy::core
