#include "tests/proxy/core/fixture.h"

namespace rmproxy::core {
namespace {

const std::string polled_address = std::string(soap::mailbox_prefix) + "1";

Dispatch dispatch_to(const std::string& address, const std::string& message_id) {
  return {.message = {.kind = Outgoing::Kind::control, .to = {address}, .message_id = message_id}};
}

// Sends once, as soon as it has a turn.
struct TurnTaker final : Actor {
  TurnTaker(Runtime& runtime, Endpoint& endpoint) : Actor(runtime.scheduler), endpoint(endpoint) {}
  void advance() override {
    if (turn.service || !endpoint.service->has_turn(*this, Errand::call)) return;
    turn = endpoint.service->begin(endpoint, Errand::call, true);
  }

  Endpoint& endpoint;
  Turn turn;
};

struct Turns : EgressLayer {
  void line_up_three() {
    configure();
    for (auto& taker : takers) {
      taker = std::make_shared<TurnTaker>(runtime, endpoint);
      taker->wake();
    }
    run();
  }
  std::string served() const {
    std::string marks;
    for (const auto& taker : takers) marks += taker->turn.service ? 'x' : '-';
    return marks;
  }

  std::array<std::shared_ptr<TurnTaker>, 3> takers;
};

TEST_F(EgressLayer, NothingLeavesBeforeTheWritesThatCameBeforeIt) {
  commit();
  create("one");
  outbox.respond(ExchangeId{1}, receipt());
  outbox.send(endpoint, {}, dispatch_to({}, "urn:1"));
  perform(database, runtime.batcher.seal());
  EXPECT_TRUE(shell.responses.empty());
  EXPECT_TRUE(shell.sent.empty());
  runtime.batcher.committed();
  EXPECT_EQ(shell.responses.size(), 1U);
  EXPECT_EQ(shell.sent.size(), 1U);
}

TEST_F(EgressLayer, ASenderHearsOfItsAnswerOnceAndHowLongItTook) {
  std::vector<Duration> heard;
  outbox.send(endpoint, {},
              {.on_answer = [&](const Answer& given) { heard.push_back(given.took); }});
  pass(3s);
  EXPECT_FALSE(outbox.is_idle());
  answer(0, {});
  answer(0, {});
  EXPECT_EQ(heard, std::vector<Duration>{3s});
  EXPECT_TRUE(outbox.is_idle());
}

TEST_F(EgressLayer, AResponseQueueGivesItsMessagesInOrderAndOnlyToItsCaller) {
  outbox.send(endpoint, "name:ann", dispatch_to(polled_address, "urn:1"));
  outbox.send(endpoint, "name:ann", dispatch_to(polled_address, "urn:2"));
  commit();
  EXPECT_TRUE(shell.sent.empty());
  EXPECT_FALSE(queues.take(endpoint, "name:bob", polled_address));
  const Outgoing first = queues.take(endpoint, "name:ann", polled_address).value().message;
  const Outgoing second = queues.take(endpoint, "name:ann", polled_address).value().message;
  EXPECT_EQ(first.message_id, "urn:1");
  EXPECT_EQ(first.content.message_pending, true);
  EXPECT_EQ(second.message_id, "urn:2");
  EXPECT_EQ(second.content.message_pending, false);
}

TEST_F(EgressLayer, AMessageThatNobodyPollsForIsReportedAsNotSent) {
  std::optional<Contact> contact;
  Dispatch dispatch = dispatch_to(polled_address, "urn:1");
  dispatch.on_answer = [&](const Answer& given) { contact = given.contact; };
  outbox.send(endpoint, "name:ann", std::move(dispatch));
  pass(settings.retention.idle_response_queue - 1s);
  EXPECT_FALSE(contact);
  pass(1s);
  EXPECT_EQ(contact, Contact::not_sent);
}

TEST_F(Turns, AreGivenInOrderAndWithinMaxInFlight) {
  orders->max_in_flight = 1;
  orders->sets_max_in_flight = true;
  line_up_three();
  EXPECT_EQ(served(), "x--");
  takers[0]->turn.end({});
  run();
  EXPECT_EQ(served(), "xx-");
}

TEST_F(Turns, AreSpacedByMaxRate) {
  orders->max_rate = 1;
  line_up_three();
  pass(900ms);
  EXPECT_EQ(served(), "x--");
  pass(100ms);
  EXPECT_EQ(served(), "xx-");
}

}  // namespace
}  // namespace rmproxy::core
