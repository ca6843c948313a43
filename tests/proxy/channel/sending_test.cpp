#include "proxy/channel/sending.h"
#include "proxy/security/login.h"
#include "proxy/soap/namespaces.h"
#include "tests/proxy/channel/fixture.h"

namespace rmproxy::channel {
namespace {

struct Sender : testing::Test {
  void log_in_by(security::Scheme scheme) {
    endpoint.login =
        std::make_shared<const security::Login>(security::Login{scheme, {"proxy", "hunter2"}});
  }
  Sending start(core::Outgoing message, bool is_for_caller = false) {
    return {channel, std::make_shared<const core::Settings>(),
            std::make_shared<core::Transmission>(
                std::make_shared<const core::EndpointSettings>(endpoint), std::move(message),
                Duration{}, is_for_caller ? "name:alice" : "")};
  }

  Channel channel;
  core::EndpointSettings endpoint = orders_endpoint();
};

TEST_F(Sender, OurLoginGoesToTheTargetAndToNoAddressThatACallerNamed) {
  log_in_by(security::Scheme::basic);
  const auto logs_in = [&](const std::string& address, bool is_for_caller) {
    core::Outgoing message = stored("<o/>");
    message.to.address = address;
    return !http::find(start(message, is_for_caller).request(noon)->headers, "Authorization")
                .empty();
  };
  EXPECT_TRUE(logs_in("", false));
  EXPECT_TRUE(logs_in(endpoint.target->text, false));
  EXPECT_FALSE(logs_in(endpoint.target->text, true));
  EXPECT_FALSE(logs_in("http://elsewhere.test/orders", false));
}

TEST_F(Sender, EveryTransmissionHasATokenOfItsOwn) {
  log_in_by(security::Scheme::token_digest);
  const auto nonce = [&] {
    return read_back(*start(stored("<o/>")).request(noon))
        .message.security.value()
        .token.value()
        .nonce;
  };
  EXPECT_NE(nonce(), nonce());
}

TEST_F(Sender, AnAddressThatIsNoUrlCountsAsNotSent) {
  core::Outgoing message = stored("<o/>");
  message.to.address = "urn:nowhere";
  const auto request = start(message, true).request(noon);
  ASSERT_FALSE(request);
  EXPECT_EQ(request.error().kind, http::Failure::Kind::not_sent);
}

TEST_F(Sender, TheOtherAddresseeIsTriedOnce) {
  endpoint.to = "urn:first";
  endpoint.other_to = "urn:second";
  Sending sending = start(stored("<o/>"));
  EXPECT_EQ(read_back(*sending.request(noon)).message.addressing.to, "urn:first");
  EXPECT_FALSE(sending.read(unreachable(), noon));
  EXPECT_EQ(read_back(*sending.request(noon)).message.addressing.to, "urn:second");
  EXPECT_TRUE(sending.read(unreachable(), noon));
}

TEST_F(Sender, AFaultAboutOurOwnTokenIsNotHeldAgainstTheMessage) {
  const auto kind = [&] {
    const soap::Fault fault{.subcodes = {{std::string(soap::ns::wsse), "FailedAuthentication"}}};
    return start(stored("<o/>")).read(faulted(fault), noon).value().outcome.kind;
  };
  EXPECT_EQ(kind(), core::Outcome::Kind::bad_message);
  log_in_by(security::Scheme::token_text);
  EXPECT_EQ(kind(), core::Outcome::Kind::denied);
}

TEST_F(Sender, ASecretThatAFaultRepeatsIsHiddenInTheCause) {
  Sending sending = start(stored("<o><Password>hunter2</Password></o>"));
  ASSERT_TRUE(sending.request(noon));
  const core::Answer read = sending.read(faulted({.reason = "hunter2 is wrong"}), noon).value();
  EXPECT_TRUE(read.outcome.cause.ends_with("(hidden) is wrong")) << read.outcome.cause;
}

}  // namespace
}  // namespace rmproxy::channel
