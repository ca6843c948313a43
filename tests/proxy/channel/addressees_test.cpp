#include "proxy/channel/addressees.h"
#include "tests/proxy/channel/fixture.h"

namespace rmproxy::channel {
namespace {

struct TwoAddressees : testing::Test {
  TwoAddressees() {
    endpoint.to = "urn:first";
    endpoint.other_to = "urn:second";
  }
  bool learn(std::string_view to, http::Exchanged exchanged) {
    return addressees.learn(endpoint.name, to, unpack(std::move(exchanged), {}));
  }
  // The choice, and after a space the one to try next.
  std::string choice() const {
    const auto [to, other] = addressees.choose(endpoint);
    return std::string(to) + (other.empty() ? "" : " ") + std::string(other);
  }

  Addressees addressees;
  core::EndpointSettings endpoint = orders_endpoint();
};

TEST_F(TwoAddressees, TheOneThatWasTakenIsKeptForThatEndpointAlone) {
  EXPECT_EQ(choice(), "urn:first urn:second");
  EXPECT_TRUE(learn("urn:second", accepted()));
  EXPECT_EQ(choice(), "urn:second");
  endpoint.name = "another";
  EXPECT_EQ(choice(), "urn:first urn:second");
}

TEST_F(TwoAddressees, AnAnswerAfterWhichTheMessageMayHaveRunIsNoReasonToTryTheOther) {
  EXPECT_TRUE(learn("urn:first", http::Failure{http::Failure::Kind::timed_out}));
  EXPECT_TRUE(learn("urn:first", faulted({.code = soap::FaultCode::receiver})));
  EXPECT_EQ(choice(), "urn:first urn:second");
}

TEST_F(TwoAddressees, OneThatTheTargetNoLongerKnowsIsForgotten) {
  learn("urn:second", accepted());
  EXPECT_FALSE(learn("urn:first", unreachable()));
  EXPECT_EQ(choice(), "urn:second");
  EXPECT_FALSE(learn("urn:second", unreachable()));
  EXPECT_EQ(choice(), "urn:first urn:second");
}

TEST_F(TwoAddressees, OneThatHasLeftTheSettingsIsNotUsed) {
  learn("urn:second", accepted());
  endpoint.other_to = "urn:third";
  EXPECT_EQ(choice(), "urn:first urn:third");
}

}  // namespace
}  // namespace rmproxy::channel
