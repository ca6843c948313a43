#include "proxy/core/ingress/reception.h"
#include "tests/proxy/core/fixture.h"

namespace rmproxy::core {
namespace {

struct IngressLayer : DestinationLayer {
  IngressLayer() {
    orders->accept = Accept::either;
    orders->exchange = Exchange::one_way;
  }

  ExchangeId arrive(Arrival arrival) {
    const ExchangeId exchange{++exchanges};
    arrival.exchange = exchange;
    arrival.endpoint = "orders";
    arrival.decoded.message.payload = soap::make_payload(soap::Version::v1_1, "<a/>");
    receive(recipients, std::move(arrival));
    return exchange;
  }
  const Outgoing& response_to(Arrival arrival) {
    const ExchangeId exchange = arrive(std::move(arrival));
    commit();
    return shell.responses.at(exchange);
  }
  int status_of(Arrival arrival) {
    const Outgoing& response = response_to(std::move(arrival));
    if (response.kind == Outgoing::Kind::receipt) return 202;
    return response.message ? response.message->http_status : 200;
  }
  std::string open_sequence() {
    const Outgoing& response = response_to(
        {.decoded = {.content = {.version = rm::Version::v1_1, .body = rm::CreateSequence{}}}});
    return std::get<rm::CreateSequenceResponse>(response.content.body).identifier;
  }
  static Arrival numbered(const std::string& sequence, rm::MessageNumber number) {
    return {.decoded = {.content = {rm::Version::v1_1, rm::SequenceHeader{sequence, number}}}};
  }
  static Arrival keyed(const std::string& caller, const std::string& content) {
    return {.peer = {.name = caller}, .repeat = {.key = "key", .content = content}};
  }
  std::size_t stored() const { return database.all_deliveries().size(); }

  std::uint64_t exchanges = 0;
  Recipients recipients{runtime, deliveries, queues,  outbox, settlement,
                        lanes,   outbound,   inbound, waiters};
};

TEST_F(IngressLayer, AMessageIsAcceptedOnlyOnceItIsOnDisk) {
  const ExchangeId exchange = arrive({});
  run();
  perform(database, runtime.batcher.seal());
  EXPECT_EQ(stored(), 1U);
  EXPECT_TRUE(shell.responses.empty());
  runtime.batcher.committed();
  EXPECT_EQ(shell.responses.at(exchange).kind, Outgoing::Kind::receipt);
}

TEST_F(IngressLayer, ARepeatedKeyGetsTheFirstOutcomeEvenInTheSameBatch) {
  const ExchangeId first = arrive(keyed("ann", "a"));
  const Outgoing& repeat = response_to(keyed("ann", "a"));
  EXPECT_EQ(stored(), 1U);
  EXPECT_FALSE(repeat.ticket_url.empty());
  EXPECT_EQ(repeat.ticket_url, shell.responses.at(first).ticket_url);
}

TEST_F(IngressLayer, AKeyIsRefusedForOtherContentButIsFreeForAnotherCaller) {
  EXPECT_EQ(status_of(keyed("ann", "a")), 202);
  EXPECT_TRUE(says(response_to(keyed("ann", "b")), "another Body"));
  EXPECT_EQ(status_of(keyed("bob", "a")), 202);
  EXPECT_EQ(stored(), 2U);
}

TEST_F(IngressLayer, ANumberThatComesAgainIsAcknowledgedAndNotStoredAgain) {
  const std::string sequence = open_sequence();
  response_to(numbered(sequence, 1));
  const Outgoing& again = response_to(numbered(sequence, 1));
  EXPECT_TRUE(again.content.acknowledgements.at(0).ranges.contains(1));
  EXPECT_EQ(stored(), 1U);
}

TEST_F(IngressLayer, AnotherCallersSequenceIsUnknown) {
  Arrival other = numbered(open_sequence(), 1);
  other.peer.name = "bob";
  EXPECT_TRUE(says(response_to(std::move(other)), "has no sequence"));
  EXPECT_EQ(stored(), 0U);
}

TEST_F(IngressLayer, AFullBacklogTakesOnlyWhatFillsAGap) {
  orders->max_backlog = 1;
  const std::string sequence = open_sequence();
  EXPECT_EQ(status_of(numbered(sequence, 2)), 200);
  EXPECT_EQ(status_of(numbered(sequence, 3)), 503);
  EXPECT_EQ(status_of({}), 503);
  EXPECT_EQ(status_of(numbered(sequence, 1)), 200);
  EXPECT_EQ(stored(), 2U);
}

TEST_F(IngressLayer, AMessageThatHasComeRoundIsRefused) {
  response_to({});
  const std::string headers = shell.sent.at(0).message->http_headers;
  EXPECT_TRUE(says(response_to({.headers = headers}), "leads back to it"));
  EXPECT_EQ(stored(), 1U);
}

}  // namespace
}  // namespace rmproxy::core
