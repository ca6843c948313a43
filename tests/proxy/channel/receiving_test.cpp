#include "proxy/channel/receiving.h"
#include "tests/proxy/channel/fixture.h"

namespace rmproxy::channel {
namespace {

struct Reception : testing::Test {
  Result<WayBack, http::Response> take(http::ReceivedRequest request) {
    return receive(channel, {}, endpoint, std::move(request), arrival, noon);
  }

  Channel channel;
  core::EndpointSettings endpoint = orders_endpoint();
  core::Arrival arrival;
};

TEST_F(Reception, ABodyThatIsNoEnvelopeIsRefusedAsNotDelivered) {
  const auto back = take(post("<o>"));
  ASSERT_FALSE(back);
  EXPECT_EQ(read_back(back.error()).message.fault.value().outcome, soap::Outcome::not_delivered);
}

TEST_F(Reception, TheCoreGetsACallersNameAndNeverItsPassword) {
  endpoint.gate = gate_for(security::Scheme::basic);
  EXPECT_FALSE(take(post(envelope_of("<o/>"))));
  ASSERT_TRUE(take(post(envelope_of("<o/>"), {basic("ann", "hunter2"), {"Idempotency-Key", "k"}})));
  EXPECT_EQ(arrival.peer.name, "ann");
  EXPECT_FALSE(
      has(arrival.headers + arrival.repeat.credentials + arrival.peer.authorization, "Basic"));
}

TEST_F(Reception, ATargetsFaultAtTheCallbackAddressComesClassified) {
  endpoint.gate = gate_for(security::Scheme::basic);
  arrival.side = core::Side::target;
  ASSERT_TRUE(
      take(post(envelope_of("<e:Fault><faultcode>e:Client</"
                            "faultcode><faultstring>password=hunter2</faultstring></e:Fault>"))));
  EXPECT_EQ(arrival.outcome.kind, core::Outcome::Kind::bad_message);
  EXPECT_FALSE(has(arrival.outcome.cause, "hunter2"));
}

TEST_F(Reception, AResponseIsCompressedOnlyForACallerThatAcceptsIt) {
  endpoint.compress = true;
  const auto response = [&](http::Headers headers) {
    return take(post(envelope_of("<o/>"), std::move(headers)))->response(stored("<done/>"), noon);
  };
  EXPECT_TRUE(has(join(response({}).body), "<done/>"));
  const http::Response compressed = response({{"Accept-Encoding", "gzip"}});
  EXPECT_EQ(http::find(compressed.headers, "Content-Encoding"), "gzip");
  EXPECT_EQ(read_back(compressed).message.body_element.name, "done");
}

TEST_F(Reception, ACallerThatAskedForATicketIsToldThatItGotOne) {
  const auto back = take(post(envelope_of("<o/>"), {{"Prefer", "respond-async"}}));
  const http::Response response = back->response({.ticket_url = "/ticket"}, noon);
  EXPECT_EQ(response.status, 202);
  EXPECT_EQ(http::find(response.headers, "Location"), "/ticket");
  EXPECT_EQ(http::find(response.headers, "Preference-Applied"), "respond-async");
}

}  // namespace
}  // namespace rmproxy::channel
