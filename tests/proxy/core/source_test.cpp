#include "tests/proxy/core/fixture.h"

namespace rmproxy::core {
namespace {

// The target's side of one sequence.
struct ReliableHop : SourceLayer {
  void open_with_two_messages() {
    orders->send = Send::reliable;
    orders->exchange = Exchange::one_way;
    configure();
    first = enqueue("one");
    second = enqueue("two");
    commit();
    ASSERT_EQ(shell.sent.size(), 1U);
    ASSERT_TRUE(std::holds_alternative<rm::CreateSequence>(shell.sent[0].content.body));
    answer(0, {.decoded = Decoded{.content = {.body = rm::CreateSequenceResponse{"urn:s"}}}});
  }
  static Answer acknowledging(rm::MessageNumber highest) {
    rm::Acknowledgement ack{"urn:s"};
    ack.ranges.add({1, highest});
    return {.decoded = Decoded{.content = {.acknowledgements = {ack}, .body = rm::HeadersOnly{}}}};
  }

  DeliveryPtr first;
  DeliveryPtr second;
};

TEST_F(SourceLayer, AnOrderedLaneSendsOneAtATimeAndOnlyOnceThatIsOnDisk) {
  const DeliveryId first = enqueue("one")->id();
  const DeliveryId second = enqueue("two")->id();
  run();
  EXPECT_TRUE(shell.sent.empty());
  commit();
  EXPECT_EQ(actions_sent(), Texts{"one"});
  EXPECT_EQ(stored_state(first), State::sending);
  EXPECT_EQ(stored_state(second), State::queued);

  answer(0, answer_of(Outcome::Kind::taken));
  EXPECT_EQ(stored_state(first), State::delivered);
  EXPECT_EQ(actions_sent(), (Texts{"one", "two"}));
}

TEST_F(SourceLayer, ABadMessageIsKeptWithItsCauseAndStopsNoOther) {
  const DeliveryPtr bad = enqueue("bad");
  enqueue("good");
  commit();
  answer(0, answer_of(Outcome::Kind::bad_message));
  EXPECT_EQ(stored_state(bad->id()), State::dead);
  EXPECT_EQ(bad->progress.cause, "as scripted");
  EXPECT_EQ(actions_sent(), (Texts{"bad", "good"}));
}

TEST_F(SourceLayer, AMessageThatWasNotTakenGoesAgainLaterUnflaggedAndAheadOfTheNext) {
  enqueue("one");
  enqueue("two");
  commit();
  answer(0, answer_of(Outcome::Kind::not_taken));
  EXPECT_EQ(actions_sent(), Texts{"one"});
  pass(30s);
  ASSERT_EQ(actions_sent(), (Texts{"one", "one"}));
  EXPECT_EQ(shell.sent.back().message_id, shell.sent[0].message_id);
  EXPECT_EQ(shell.sent.back().marks->redeliveries, 0);
}

TEST_F(SourceLayer, AMessageInDoubtIsSetAsideAndNotSentAgain) {
  const DeliveryId id = enqueue("one")->id();
  commit();
  answer(0, answer_of(Outcome::Kind::in_doubt));
  answer(1, {});  // The probe.
  pass(1h);
  EXPECT_EQ(stored_state(id), State::in_doubt);
  EXPECT_EQ(actions_sent(), Texts{"one"});
}

TEST_F(SourceLayer, ARepeatThatWasAskedForIsFlagged) {
  orders->in_doubt = InDoubt::repeat;
  enqueue("one");
  commit();
  answer(0, answer_of(Outcome::Kind::in_doubt));
  answer(1, {});  // The probe.
  pass(30s);
  ASSERT_EQ(actions_sent(), (Texts{"one", "one"}));
  EXPECT_EQ(shell.sent.back().marks->redeliveries, 1);
}

TEST_F(SourceLayer, ARequestThatMayHaveArrivedIsNeverCalledWithdrawn) {
  const DeliveryPtr fresh = create("ask", {.kind = Kind::request});
  const DeliveryPtr repeated = create("ask", {.kind = Kind::request});
  repeated->progress.redeliveries = 1;
  settlement.give_up(*fresh, "no way");
  settlement.give_up(*repeated, "no way");
  EXPECT_EQ(fresh->state(), State::withdrawn);
  EXPECT_EQ(repeated->state(), State::in_doubt);
}

TEST_F(ReliableHop, OnlyAnAcknowledgementDeliversAndTheRestGoesAgainUnderItsNumber) {
  ASSERT_NO_FATAL_FAILURE(open_with_two_messages());
  answer(1, acknowledging(1));
  ASSERT_EQ(actions_sent(), (Texts{"one", "two"}));
  answer(2, acknowledging(1));
  EXPECT_EQ(stored_state(first->id()), State::delivered);
  EXPECT_EQ(stored_state(second->id()), State::unacknowledged);

  pass(1min);
  ASSERT_EQ(actions_sent(), (Texts{"one", "two", "two"}));
  EXPECT_EQ(shell.sent.at(3).content.sequence.value().number, 2U);
  answer(3, acknowledging(2));
  EXPECT_EQ(stored_state(second->id()), State::delivered);
}

}  // namespace
}  // namespace rmproxy::core
