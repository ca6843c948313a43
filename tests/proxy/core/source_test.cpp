#include "proxy/core/source/expiry.h"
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

TEST_F(SourceLayer, APausedBacklogExpiresAlsoWhereItIsOnDiskAndALaterMessageIsSent) {
  orders->expire_after = 1min;
  endpoint.paused = true;
  for (int i = 0; i < 600; ++i) enqueue("old");
  pass(59s);
  enqueue("new");
  commit();
  EXPECT_EQ(endpoint.count(State::expired), 0U);
  pass(1s);
  EXPECT_EQ(endpoint.count(State::expired), 600U);

  endpoint.paused = false;
  for (const auto& [id, lane] : lanes.all()) lane->wake();
  commit();
  EXPECT_EQ(actions_sent(), Texts{"new"});
}

TEST_F(SourceLayer, AMessageExpiresBehindOneThatIsOnItsWayAndThatOneIsStillDelivered) {
  orders->expire_after = 1min;
  const DeliveryId slow = enqueue("slow")->id();
  pass(1s);
  const DeliveryId next = enqueue("next")->id();
  pass(1min);
  EXPECT_EQ(stored_state(next), State::expired);
  answer(0, answer_of(Outcome::Kind::taken));
  EXPECT_EQ(stored_state(slow), State::delivered);
  EXPECT_EQ(actions_sent(), Texts{"slow"});
}

TEST_F(SourceLayer, AnOverdueRepeatIsInDoubtAndNeitherExpiredNorSent) {
  orders->expire_after = 1min;
  orders->in_doubt = InDoubt::repeat;
  const DeliveryId id = enqueue("one")->id();
  commit();
  pass(1min);
  answer(0, answer_of(Outcome::Kind::in_doubt));
  pass(1h);
  EXPECT_EQ(stored_state(id), State::in_doubt);
  EXPECT_EQ(actions_sent(), Texts{"one"});
}

TEST_F(SourceLayer, ARenewalOutlastsALongStory) {
  orders->expire_after = 1min;
  const DeliveryPtr delivery = create("one");
  const Instant renewed_at = shell.time + 1h;
  renew_expiry(*delivery, renewed_at);
  for (int i = 0; i < 500; ++i) deliveries.note_setback(*delivery, "setback " + std::to_string(i));
  EXPECT_EQ(expiry_of(*delivery), renewed_at + 1min);
}

TEST_F(ReliableHop, ANumberedMessageThatNeverLeftExpiresAndItsSequenceIsClosed) {
  orders->expire_after = 1min;
  ASSERT_NO_FATAL_FAILURE(open_with_two_messages());
  answer(1, acknowledging(1));
  shell.time += 1min;
  answer(2, {Contact::not_sent, {.kind = Outcome::Kind::not_taken}});
  EXPECT_EQ(stored_state(second->id()), State::expired);
  pass(1s);  // The target's back-off.
  EXPECT_EQ(actions_sent(), (Texts{"one", "two"}));
  EXPECT_TRUE(std::holds_alternative<rm::CloseSequence>(shell.sent.back().content.body));
}

// Its second message is overdue, and the answer to it was lost.
struct LateOnReliableHop : ReliableHop {
  void close_having_received(rm::MessageNumber highest) {
    orders->expire_after = 1min;
    ASSERT_NO_FATAL_FAILURE(open_with_two_messages());
    answer(1, acknowledging(1));
    shell.time += 1min;
    answer(2, answer_of(Outcome::Kind::in_doubt));
    pass(1s);
    ASSERT_EQ(stored_state(second->id()), State::unacknowledged);
    ASSERT_TRUE(std::holds_alternative<rm::CloseSequence>(shell.sent.back().content.body));
    Answer closed = acknowledging(highest);
    closed.decoded->content.body = rm::CloseSequenceResponse{"urn:s"};
    answer(shell.sent.size() - 1, std::move(closed));
    EXPECT_EQ(actions_sent(), (Texts{"one", "two"}));
  }
};

TEST_F(LateOnReliableHop, ItIsDeliveredIfThePartnerHasIt) {
  close_having_received(2);
  EXPECT_EQ(stored_state(second->id()), State::delivered);
}

TEST_F(LateOnReliableHop, ItExpiresOnceThePartnerSaysThatItHasNot) {
  close_having_received(1);
  EXPECT_EQ(stored_state(second->id()), State::expired);
}

}  // namespace
}  // namespace rmproxy::core
