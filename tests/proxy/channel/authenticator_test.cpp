#include "proxy/channel/authenticator.h"
#include "tests/proxy/channel/fixture.h"

namespace rmproxy::channel {
namespace {

struct Authentication : testing::Test {
  Result<core::Peer, soap::Fault> admit(http::ReceivedRequest given) {
    request = std::move(given);
    decoded = decoded_from(std::string(request.body.view()));
    return authenticator.admit(endpoint, request, &decoded, noon);
  }
  // Always with the same nonce.
  Result<core::Peer, soap::Fault> admit_with_token(const std::string& body,
                                                   http::Headers headers = {}) {
    endpoint.gate = gate_for(security::Scheme::token_digest);
    const std::string token = security::write_token(security::Scheme::token_digest,
                                                    {"ann", "hunter2"}, "0123456789abcdef", noon);
    return admit(post(envelope_of(body, security_header(token)), std::move(headers)));
  }

  Unsaved unsaved;
  Replays replays{unsaved};
  Authenticator authenticator{replays};
  core::EndpointSettings endpoint = orders_endpoint();
  http::ReceivedRequest request;
  core::Decoded decoded;
};

TEST_F(Authentication, APasswordThatWasForUsGoesNoFurther) {
  endpoint.gate = gate_for(security::Scheme::basic);
  const auto peer = admit(post(envelope_of("<o/>"), {basic("ann", "hunter2")}));
  ASSERT_TRUE(peer);
  EXPECT_EQ(peer->name, "ann");
  EXPECT_EQ(http::find(request.headers, "Authorization"), "");
}

TEST_F(Authentication, AWrongPasswordIsAskedForAgain) {
  endpoint.gate = gate_for(security::Scheme::basic);
  const auto peer = admit(post(envelope_of("<o/>"), {basic("ann", "wrong")}));
  ASSERT_FALSE(peer);
  const http::Response response = turn_away(endpoint, request, peer.error());
  EXPECT_EQ(response.status, 401);
  EXPECT_TRUE(http::find(response.headers, "WWW-Authenticate").starts_with("Basic"));
}

TEST_F(Authentication, CredentialsThatWeCannotCheckProveNoNameAndGoOn) {
  const http::Header credentials = basic("ann", "anything");
  const auto peer = admit(post(envelope_of("<o/>"), {credentials}));
  ASSERT_TRUE(peer);
  EXPECT_EQ(peer->name, "");
  EXPECT_EQ(peer->authorization, credentials.value);
  EXPECT_EQ(http::find(request.headers, "Authorization"), credentials.value);
}

TEST_F(Authentication, ATokenIsTakenOutAndIsGoodOnceForAMessageWithNoKey) {
  EXPECT_TRUE(admit_with_token("<o/>"));
  EXPECT_FALSE(has(decoded.message.payload.head.view(), "UsernameToken"));
  EXPECT_FALSE(admit_with_token("<o/>"));
}

TEST_F(Authentication, ATokenMayComeAgainOnlyWithTheSameKeyedMessage) {
  const http::Headers key{{"Idempotency-Key", "1"}};
  EXPECT_TRUE(admit_with_token("<o/>", key));
  EXPECT_TRUE(admit_with_token("<o/>", key));
  EXPECT_FALSE(admit_with_token("<other/>", key));
}

}  // namespace
}  // namespace rmproxy::channel
