// What an endpoint takes from its WSDL and its policy file, and what it publishes.
#include <atomic>

#include "policy/choice.h"
#include "tests/policy/samples.h"
#include "tests/proxy/config/fixture.h"
#include "tests/proxy/config/test_server.h"

namespace rmproxy::config {
namespace {

using namespace policy::samples;

const std::string timed_rm10 = in_policy(
    "<wsap:UsingAddressing/><rm10:RMAssertion><rm10:InactivityTimeout Milliseconds='600000'/>"
    "<rm10:BaseRetransmissionInterval Milliseconds='3000'/>"
    "<rm10:AcknowledgementInterval Milliseconds='200'/></rm10:RMAssertion>");

class Contracts : public ConfigTest {
 protected:
  std::string using_wsdl(const Shop& shop) const {
    write("shöp.wsdl", shop.wsdl());
    return "[endpoint.orders]\npath = '/orders'\nwsdl = 'shöp.wsdl'\n";
  }

  policy::Port published(const std::string& text) const {
    return port_of(endpoint(text).published.at("wsdl"));
  }
};

TEST_F(Contracts, AWsdlIsEnough) {
  const auto settings = endpoint(using_wsdl({.binding = timed_rm10}));
  EXPECT_EQ(settings.target->text, "http://127.0.0.1:9000/shop");
  EXPECT_EQ(settings.send, core::Send::reliable);
  EXPECT_EQ(settings.policy.version, rm::Version::v1_0);
  EXPECT_EQ(settings.policy.soap, soap::Version::v1_2);
  EXPECT_EQ(settings.policy.addressing, AddressingVersion::v2004_08);
  EXPECT_EQ(settings.policy.binding_style, BindingStyle::document_literal);
  ASSERT_EQ(settings.operations.size(), 2U);
  EXPECT_EQ(settings.operations[0].input, (QName{"urn:shop", "Order"}));
  EXPECT_TRUE(settings.operations[0].one_way);
}

TEST_F(Contracts, TheTableWinsOverThePolicyFileAndThatOverTheWsdl) {
  write("p.xml",
        policy_file("<rm10:RMAssertion><rm10:AcknowledgementInterval Milliseconds='2'/>"
                    "<rm10:BaseRetransmissionInterval Milliseconds='2'/></rm10:RMAssertion>"));
  const auto settings = endpoint(using_wsdl({.binding = timed_rm10}) + policy_table +
                                 "file = 'p.xml'\nacknowledgement_interval = 1\n");
  EXPECT_EQ(settings.policy.acknowledgement_interval, 1ms);
  EXPECT_EQ(settings.policy.base_retransmission_interval, 2ms);
  EXPECT_EQ(settings.policy.inactivity_timeout, 10min);
  EXPECT_EQ(shown(settings, "policy.base_retransmission_interval").origin, "policy file p.xml");
  EXPECT_EQ(shown(settings, "policy.inactivity_timeout").origin, "WSDL shöp.wsdl");
}

TEST_F(Contracts, SapsSwitchMakesOneOperationReliable) {
  const std::string text =
      using_wsdl({.submit = in_policy("<sap:enableWSRM>true</sap:enableWSRM>")});
  EXPECT_EQ(endpoint(text).send, core::Send::plain);
  EXPECT_EQ(endpoint(text).operations.at(0).send, core::Send::reliable);
  EXPECT_FALSE(endpoint(text).operations.at(1).send);
  EXPECT_FALSE(endpoint(text + "send = 'plain'").operations.at(0).send);
}

TEST_F(Contracts, ADuplexPartnerIsGivenCallbacks) {
  const auto settings = endpoint(using_wsdl(
      {.binding = timed_rm10,
       .port = in_policy(
           "<CompositeDuplex xmlns='http://schemas.microsoft.com/net/2006/06/duplex'/>")}));
  EXPECT_EQ(settings.policy.acknowledgement_address.url,
            "http://127.0.0.1:8080/rmproxy/callback/orders");
  EXPECT_EQ(settings.policy.reply_address.url, settings.policy.acknowledgement_address.url);
}

TEST_F(Contracts, AnAssertionThatCannotBeHonouredStopsTheStart) {
  const std::string text = using_wsdl({.service = "<port name='Open' binding='t:ShopSoap'/>",
                                       .port = in_policy("<sp:SymmetricBinding/>")});
  EXPECT_THAT(error(text), HasSubstr(R"(set wsdl_port to one of "Shops/Open", "Shops/Main")"));
  EXPECT_THAT(error(text + "wsdl_port = 'Main'"),
              AllOf(HasSubstr("proxy.toml:3"), HasSubstr("requires SymmetricBinding"),
                    HasSubstr(R"(wsdl_port = "Shops/Open" would work)")));
  EXPECT_EQ(error(text + "wsdl_port = 'Main'\npolicy.ignore_assertions = ['SymmetricBinding']"),
            "no error");
}

TEST_F(Contracts, APlaceholderAddressAsksForATarget) {
  EXPECT_THAT(error(using_wsdl({.address = "https://host:port/"})),
              HasSubstr("target: is missing"));
}

TEST_F(Contracts, AMissingImportIsNamedBesideWhatItLeftUndefined) {
  const std::string text = using_wsdl({});
  write("shöp.wsdl", definitions("<import location='gone.wsdl'/>" + Shop{}.implementation()));
  EXPECT_THAT(error(text), AllOf(HasSubstr("gone.wsdl: No such file"), HasSubstr("not defined")));
}

TEST_F(Contracts, ThePublishedPolicyIsThatOfTheAcceptingSide) {
  const policy::Port plain = published(using_wsdl({.binding = timed_rm10}));
  EXPECT_EQ(plain.address, "http://127.0.0.1:8080/orders");
  EXPECT_THAT(plain.alternatives, testing::ElementsAre(policy::Terms{}));

  EXPECT_EQ(rm_use(published(using_wsdl({}) + "accept = 'either'").alternatives),
            policy::RmUse::optional);
  EXPECT_EQ(published(using_wsdl({}) + "accept = 'reliable'").alternatives.size(), 2U);

  const policy::Port generated = published(orders + "accept = 'reliable'\npolicy.version = '1.0'");
  EXPECT_EQ(generated.style, BindingStyle::rpc_encoded);
  ASSERT_EQ(generated.alternatives.size(), 1U);
  EXPECT_EQ(generated.alternatives[0].base_retransmission_interval, 20s);
}

TEST_F(Contracts, VersionsThatAreSetForCallersArePublishedTogether) {
  const policy::Port port = published(
      orders + "accept = 'reliable'\npolicy = { version = '1.1', addressing = '2004/08' }");
  ASSERT_EQ(port.alternatives.size(), 1U);
  EXPECT_EQ(port.alternatives[0].rm_version, RmVersion::v1_1);
  EXPECT_EQ(port.alternatives[0].addressing, AddressingVersion::v2004_08);
}

TEST_F(Contracts, AFetchedWsdlIsKeptForWhenThePartnerIsDown) {
  std::atomic<bool> in_maintenance = false;
  std::optional<TestServer> partner(std::in_place, [&](const http::ReceivedRequest& request) {
    const Shop shop{.binding = timed_rm10};
    if (in_maintenance) return ok("<html>Back soon</html>");
    if (request.target == "/shop?wsdl=1") return ok(definitions(shop.interface()));
    return ok(definitions("<import location='?wsdl=1'/>" + shop.implementation()));
  });
  const std::string text = orders + "wsdl = '" + partner->url + "/shop?wsdl'\n";
  load(text);
  EXPECT_FALSE(std::filesystem::exists(folder / "data"));
  EXPECT_THAT(load(text, {.keep_fetched = true}).warnings, testing::IsEmpty());

  in_maintenance = true;
  EXPECT_THAT(load(text, {.keep_fetched = true}).warnings, Contains(HasSubstr("using the copy")));
  partner.reset();
  EXPECT_EQ(endpoint(text).operations.size(), 2U);

  std::filesystem::remove_all(folder / "data");
  EXPECT_THAT(error(text), HasSubstr("cannot fetch"));
}

TEST(Examples, ThePolicyFileReachesItsEndpoint) {
  const auto loaded = load_file(RMPROXY_SOURCE_DIR "/conf/rmproxy.toml");
  const core::Policy& policy = loaded->options.core.endpoints.at(1)->policy;
  EXPECT_EQ(policy.delivery_assurance, Assurance::exactly_once);
  EXPECT_EQ(policy.acknowledgement_interval, 200ms);
}

TEST_F(Contracts, CallersMayIdleForElevenMinutesUnlessTheUserSaysOtherwise) {
  write("p.xml",
        policy_file(
            "<rm10:RMAssertion><rm10:InactivityTimeout Milliseconds='9000'/></rm10:RMAssertion>"));
  const std::string with_wsdl = using_wsdl({.binding = timed_rm10});
  for (const auto& [text, timeout] : std::vector<std::pair<std::string, Duration>>{
           {orders, 11min},
           {with_wsdl, 11min},
           {with_wsdl + "policy.inactivity_timeout = '4m'\n", 4min},
           {with_wsdl + "policy.file = 'p.xml'\n", 9s}}) {
    const std::string reliable = text + "accept = 'reliable'\n";
    EXPECT_EQ(endpoint(reliable).policy.inbound_timeout(), timeout) << text;
    EXPECT_EQ(published(reliable).alternatives.at(0).inactivity_timeout, timeout) << text;
  }
  EXPECT_EQ(endpoint(orders).policy.inactivity_timeout, 4min);
}

TEST_F(Contracts, CallersAreAskedForMtomOnlyIfTheProxyDoesNotPackage) {
  const std::string text = using_wsdl(
      {.binding = in_policy(
           "<OptimizedMimeSerialization xmlns="
           "'http://schemas.xmlsoap.org/ws/2004/09/policy/optimizedmimeserialization'/>")});
  EXPECT_FALSE(published(text).alternatives.at(0).mtom);
  EXPECT_TRUE(published(text + "policy.mtom = false").alternatives.at(0).mtom);
}

TEST_F(Contracts, TheWsdlsAddressIsASecondChoiceForToUnlessThatIsGiven) {
  const std::string target = "target = 'https://127.0.0.1:9443/shop'\n";
  const auto guessing = endpoint(using_wsdl({}) + target);
  EXPECT_EQ(guessing.first_to(), "https://127.0.0.1:9443/shop");
  EXPECT_EQ(guessing.other_to, "http://127.0.0.1:9000/shop");
  const auto told = endpoint(using_wsdl({}) + target + "to = 'urn:shop'");
  EXPECT_EQ(told.first_to(), "urn:shop");
  EXPECT_EQ(told.other_to, "");
  EXPECT_EQ(endpoint(using_wsdl({})).other_to, "");
  EXPECT_EQ(endpoint(using_wsdl({.address = "REPLACE_WITH_ACTUAL_URL"}) + target).other_to, "");
  EXPECT_THAT(error(orders + "to = 'shop'"), HasSubstr("not an absolute URI"));
}

}  // namespace
}  // namespace rmproxy::config
