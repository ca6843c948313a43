#include "tests/proxy/core/fixture.h"

namespace rmproxy::core {
namespace {

struct CallersSequence : DestinationLayer {
  DeliveryId take(rm::MessageNumber number, Kind kind = Kind::one_way) {
    const DeliveryPtr delivery = create(
        std::to_string(number), {.kind = kind, .inbound = sequence.id(), .inbound_number = number});
    sequence.accept({.number = number}, delivery.get());
    return delivery->id();
  }
  const Outgoing& wait_for(rm::MessageNumber number, ExchangeId exchange) {
    deliveries.with(sequence.call(number), Deliveries::Need::record,
                    [this, exchange](const DeliveryPtr& call) {
                      waiters.serve({exchange, {}, sequence.id()}, call);
                    });
    commit();
    return shell.responses.at(exchange);
  }

  InboundSequence& sequence = inbound.open({.id = runtime.ids.next<SequenceId>(),
                                            .identifier = "urn:requests",
                                            .endpoint = "orders",
                                            .lane = lanes.open_for_sequence(endpoint, {}).id(),
                                            .offered = "urn:replies"});
};

TEST_F(CallersSequence, AMessageAndItsNumberCommitTogetherBeforeItIsAcknowledged) {
  const DeliveryId id = take(1);
  sequence.acknowledge(ExchangeId{1}, {}, true);
  perform(database, runtime.batcher.seal());
  EXPECT_TRUE(database.delivery(id));
  const std::string& received = database.all<store::InboundProgress>().at(sequence.id()).received;
  EXPECT_TRUE(rm::Ranges::parse(received).value().contains(1));
  EXPECT_TRUE(shell.responses.empty());
  runtime.batcher.committed();
  EXPECT_TRUE(shell.responses.at(ExchangeId{1}).content.acknowledgements.at(0).ranges.contains(1));
}

TEST_F(CallersSequence, AMessagePastAGapWaitsUntilThatIsFilled) {
  const DeliveryId early = take(2);
  commit();
  EXPECT_EQ(stored_state(early), State::held);
  EXPECT_TRUE(shell.sent.empty());
  take(1);
  commit();
  answer(0, answer_of(Outcome::Kind::taken));
  EXPECT_EQ(actions_sent(), (Texts{"1", "2"}));
}

TEST_F(CallersSequence, WhatItAcknowledgedPastAGapIsSentWhenItTimesOut) {
  take(2);
  commit();
  pass(orders->policy.inbound_timeout());
  EXPECT_EQ(inbound.find("urn:requests"), nullptr);
  EXPECT_EQ(actions_sent(), Texts{"2"});
}

TEST_F(CallersSequence, AReplyIsReplayedUnderItsNumberUntilItIsAcknowledged) {
  take(1, Kind::request);
  commit();
  answer(0, reply_of("<done/>"));
  for (const ExchangeId exchange : {ExchangeId{1}, ExchangeId{2}}) {
    const Outgoing& response = wait_for(1, exchange);
    EXPECT_TRUE(says(response, "<done/>"));
    EXPECT_EQ(response.content.sequence.value().number, 1U);
  }
  EXPECT_EQ(actions_sent(), Texts{"1"});

  const DeliveryId reply = sequence.call(1);
  rm::Acknowledgement ack{"urn:replies"};
  ack.ranges.add({1, 1});
  EXPECT_EQ(stored_state(reply), State::unconfirmed);
  EXPECT_TRUE(sequence.on_replies_acknowledged(ack));
  commit();
  EXPECT_EQ(stored_state(reply), State::delivered);
}

TEST_F(DestinationLayer, ACallThatWasNeverSentIsWithdrawnWhenItsCallerLeaves) {
  endpoint.paused = true;
  const DeliveryPtr call = enqueue("ask", {.kind = Kind::request, .withdrawable = true});
  waiters.serve({ExchangeId{1}}, call);
  commit();
  waiters.on_hangup(ExchangeId{1});
  commit();
  EXPECT_EQ(stored_state(call->id()), State::withdrawn);
  EXPECT_TRUE(says(shell.responses.at(ExchangeId{1}), "not delivered"));
}

TEST_F(DestinationLayer, ACallerThatTimesOutAfterItsCallWasSentGetsATicket) {
  const DeliveryPtr call = enqueue("ask", {.kind = Kind::request, .withdrawable = true});
  waiters.serve({ExchangeId{1}}, call);
  commit();
  pass(orders->reply_timeout);
  const Outgoing& response = shell.responses.at(ExchangeId{1});
  EXPECT_TRUE(says(response, "outcome unknown"));
  EXPECT_TRUE(response.ticket_url.ends_with(ticket_of(*call)));

  answer(0, reply_of("<late/>"));
  EXPECT_EQ(stored_state(call->id()), State::replied);
  EXPECT_TRUE(database.delivery(call->progress.reply).value().progress.kept);
}

}  // namespace
}  // namespace rmproxy::core
