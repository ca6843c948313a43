// What assertions mean, and which alternative is followed.
#include "policy/choice.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/policy/samples.h"

namespace rmproxy::policy {
namespace {

using namespace samples;
using namespace std::chrono_literals;
using testing::HasSubstr;

const std::string https = "<sp:TransportBinding>" +
                          in_policy("<sp:TransportToken>" + in_policy("<sp:HttpsToken/>") +
                                    "</sp:TransportToken><sp:IncludeTimestamp/>") +
                          "</sp:TransportBinding>";

std::string supporting(const std::string& token) {
  return "<sp:SignedSupportingTokens>" + in_policy(token) + "</sp:SignedSupportingTokens>";
}

Terms chosen(const std::string& assertions, const Wishes& wishes = {}) {
  const Result<Terms> terms = choose(port_of(policy_file(assertions)), wishes);
  if (!terms) throw std::runtime_error(terms.error().message);
  return *terms;
}

std::string refusal(const std::string& assertions, const Wishes& wishes = {}) {
  const Result<Terms> terms = choose(port_of(policy_file(assertions)), wishes);
  return terms ? "honoured" : terms.error().message;
}

TEST(Assertions, TakeWcfsTimersInsideOrBesideTheRmAssertion) {
  const std::string timer =
      "<InactivityTimeout xmlns='http://schemas.microsoft.com/ws-rx/wsrmp/200702' "
      "Milliseconds=' 5000 '/>";
  EXPECT_EQ(
      chosen("<rm11:RMAssertion><wsp:Policy/>" + timer + "</rm11:RMAssertion>").inactivity_timeout,
      5s);
  EXPECT_EQ(chosen(timer + "<rm11:RMAssertion/>").inactivity_timeout, 5s);
}

TEST(Assertions, ReadMetrosRetransmissionUnlessTheStandardSaysOtherwise) {
  const std::string metro =
      "<RetransmissionConfig xmlns='http://java.sun.com/xml/ns/metro/ws-rx/wsrmp/200702'>"
      "<Interval Milliseconds='700'/><Algorithm>Exponential</Algorithm></RetransmissionConfig>";
  EXPECT_EQ(chosen(metro).base_retransmission_interval, 700ms);
  EXPECT_EQ(chosen(metro).exponential_backoff, true);
  EXPECT_EQ(chosen("<rm10:RMAssertion><rm10:BaseRetransmissionInterval Milliseconds='9'/>"
                   "</rm10:RMAssertion>" +
                   metro)
                .base_retransmission_interval,
            9ms);
}

TEST(Assertions, ReadSandeshasTextValues) {
  const Terms terms = chosen(
      "<RMAssertion xmlns='http://ws.apache.org/sandesha2/policy'>" +
      in_policy("<InactivityTimeout>2</InactivityTimeout><InvokeInOrder>false</InvokeInOrder>"
                "<InactivityTimeoutMeasure>minutes</InactivityTimeoutMeasure>"
                "<RetransmissionInterval>6000</RetransmissionInterval>") +
      "</RMAssertion>");
  EXPECT_TRUE(terms.reliable);
  EXPECT_FALSE(terms.rm_version);
  EXPECT_EQ(terms.inactivity_timeout, 2min);
  EXPECT_EQ(terms.base_retransmission_interval, 6s);
  EXPECT_EQ(terms.in_order, false);
}

TEST(Assertions, NameATimerThatIsNoNumber) {
  EXPECT_THAT(
      refusal(
          "<rm10:RMAssertion><rm10:InactivityTimeout Milliseconds='1,000'/></rm10:RMAssertion>"),
      HasSubstr("InactivityTimeout is \"1,000\""));
}

TEST(Assertions, AskForACallback) {
  EXPECT_TRUE(chosen("<CompositeDuplex xmlns='http://schemas.microsoft.com/net/2006/06/duplex'/>")
                  .needs_callback);
  EXPECT_TRUE(chosen("<wsam:Addressing>" + in_policy("<wsam:NonAnonymousResponses/>") +
                     "</wsam:Addressing>")
                  .needs_callback);
  EXPECT_FALSE(
      chosen("<wsam:Addressing>" + in_policy("<wsam:AnonymousResponses/>") + "</wsam:Addressing>")
          .needs_callback);
}

TEST(Assertions, SayWhichCredentialsAreDemanded) {
  EXPECT_EQ(chosen(https + supporting("<sp:UsernameToken/>") + "<sp:Wss11/>").security,
            (Security{.https = true, .username_token = UsernameToken::text, .timestamp = true}));
  EXPECT_EQ(chosen(supporting("<sp:UsernameToken>" + in_policy("<sp:HashPassword/>") +
                              "</sp:UsernameToken>"))
                .security,
            Security{.username_token = UsernameToken::digest});
}

TEST(Choice, NamesWhatCannotBeHonoured) {
  EXPECT_THAT(refusal("<sp:SymmetricBinding/><x:Magic/>"), HasSubstr("Magic, SymmetricBinding"));
  EXPECT_THAT(refusal(https + supporting("<sp:SecureConversationToken/>")),
              HasSubstr("SecureConversationToken"));
  EXPECT_THAT(
      refusal("<rm11:RMAssertion>" + in_policy("<rm11:SequenceSTR/>") + "</rm11:RMAssertion>"),
      HasSubstr("SequenceSTR"));
  EXPECT_THAT(refusal("<wsp:ExactlyOne/>"), HasSubstr("no alternative"));
}

TEST(Choice, PassesOverWhatIsOptionalIgnorableOrIgnored) {
  EXPECT_EQ(refusal("<x:Magic wsp:Optional='true'/>"), "honoured");
  EXPECT_EQ(refusal("<x:Magic wsp:Ignorable='true'/>"), "honoured");
  EXPECT_EQ(refusal("<x:Magic/>", {.ignored = {"Magic"}}), "honoured");
}

TEST(Choice, LetsTlsProtectTheSignedPartsOfAMessage) {
  Shop shop{.quote_input = in_policy("<sp:SignedParts><sp:Body/></sp:SignedParts>")};
  EXPECT_THAT(choose(port_of(shop.wsdl()), {}).error().message, HasSubstr("SignedParts"));
  shop.binding = in_policy(https);
  EXPECT_TRUE(choose(port_of(shop.wsdl()), {}));
}

TEST(Choice, TakesBothVersionsFromOneAlternative) {
  const std::string both =
      "<wsp:ExactlyOne><wsp:All><rm10:RMAssertion/><wsap:UsingAddressing/></wsp:All>"
      "<wsp:All><rm11:RMAssertion/><wsaw:UsingAddressing/></wsp:All></wsp:ExactlyOne>";
  EXPECT_EQ(chosen(both).rm_version, RmVersion::v1_1);
  EXPECT_EQ(chosen(both).addressing, AddressingVersion::v2005_08);
  EXPECT_EQ(chosen(both, {.rm_version = RmVersion::v1_0}).addressing, AddressingVersion::v2004_08);
}

TEST(Choice, SuggestsAPortThatWouldWork) {
  Shop shop{.port = in_policy("<sp:AsymmetricBinding/>")};
  EXPECT_THAT(suggest_binding(read(shop.wsdl()), {}), HasSubstr("customBinding"));
  shop.service = "<port name='Open' binding='t:ShopSoap'/>";
  EXPECT_THAT(suggest_binding(read(shop.wsdl()), {}), HasSubstr("\"Shops/Open\""));
}

}  // namespace
}  // namespace rmproxy::policy
