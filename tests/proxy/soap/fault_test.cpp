// Faults, the move between versions of SOAP, and the text that both are written with.

#include "proxy/soap/duration.h"
#include "proxy/soap/escape.h"
#include "proxy/soap/fault_xml.h"
#include "tests/proxy/soap/fixture.h"

namespace rmproxy::soap::fixture {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string soap11_fault(const std::string& code, const std::string& more = "") {
  return envelope("",
                  "<s:Fault><faultcode>" + code + "</faultcode><faultstring> why </faultstring>" +
                      more + "</s:Fault>",
                  soap11);
}

std::string converted(const std::string& xml, Version version) {
  const Result<Payload> payload = convert(accepted(xml, {}, Role::response).payload, version);
  if (!payload) throw std::runtime_error(payload.error().message);
  return sent(*payload);
}

TEST(Faults, InSoap11TellWhoIsToBlame) {
  const std::vector<std::pair<std::string, Fault>> cases{
      {"s:Client", {FaultCode::sender}},
      {" Server ", {FaultCode::receiver}},
      {"s:MustUnderstand", {FaultCode::must_understand}},
      {"s:VersionMismatch", {FaultCode::version_mismatch}},
      {"s:Client.Auth.Expired", {FaultCode::sender, {{"", "Auth"}, {"", "Expired"}}}},
      {"r:UnknownSequence", {FaultCode::sender, {{rm11, "UnknownSequence"}}}},
      {"a:ActionNotSupported", {FaultCode::sender, {{wsa2005, "ActionNotSupported"}}}},
      {"a:EndpointUnavailable", {FaultCode::receiver, {{wsa2005, "EndpointUnavailable"}}}},
      {"x:Client", {FaultCode::receiver, {{"urn:x", "Client"}}}},
      {"", {FaultCode::receiver}}};
  for (const auto& [code, expected] : cases) {
    const std::string in_soap12 = converted(soap11_fault(code), Version::v1_2);
    for (const std::string& xml :
         {soap11_fault(code), in_soap12, converted(in_soap12, Version::v1_1)}) {
      const Fault fault = accepted(xml).fault.value();
      EXPECT_EQ(fault.code, expected.code) << xml;
      EXPECT_EQ(fault.subcodes, expected.subcodes) << xml;
      EXPECT_EQ(fault.reason, "why");
    }
  }
}

TEST(Faults, AreWrittenWithTheirSendersTextAsText) {
  const Fault fault{.subcodes = {{"urn:x", "Outer"}, {"urn:y", "Inner"}},
                    .reason = "</s:Text>&\x01",
                    .detail = "<d:D xmlns:d='urn:x'>1</d:D>"};
  const std::string in_soap12 = sent(make_payload(Version::v1_2, fault, "urn:us?a&b"));
  EXPECT_EQ(accepted(in_soap12).fault.value().subcodes, fault.subcodes);
  EXPECT_EQ(xpath(in_soap12, "concat(//s12:Text, //s12:Node, //s12:Detail/x:D)"),
            "</s:Text>&\uFFFDurn:us?a&b1");

  EXPECT_EQ(xpath(sent(make_payload(Version::v1_1, fault, "urn:us")),
                  "concat(//faultcode, ' ', //faultactor, //detail/x:D)"),
            "s:Client.Outer.Inner urn:us1");
}

TEST(Faults, HaveTheStatusAndActionThatTheirVersionsPrescribe) {
  const Fault sender;
  EXPECT_EQ(http_status(Version::v1_1, sender), 500);
  EXPECT_EQ(http_status(Version::v1_2, sender), 400);
  EXPECT_EQ(http_status(Version::v1_2, {FaultCode::receiver}), 500);
  EXPECT_EQ(http_status(Version::v1_1, {.http_status = 503}), 503);

  constexpr auto v2005 = AddressingVersion::v2005_08;
  EXPECT_EQ(action_of(sender, v2005), wsa2005 + "/soap/fault");
  EXPECT_EQ(action_of(sender, AddressingVersion::v2004_08), wsa2004 + "/fault");
  EXPECT_EQ(action_of(header_required(v2005, "To"), v2005), wsa2005 + "/fault");
  EXPECT_THAT(header_required(AddressingVersion::v2004_08, "To").subcodes,
              ElementsAre(QName{wsa2004, "MessageInformationHeaderRequired"}));
}

TEST(Conversion, KeepsTheBodyAndThePrefixesThatItUses) {
  const std::string body =
      "\r\n<x:get s:encodingStyle = 'urn:enc' xmlns:env='urn:taken'>r:name</x:get><x:ref/>";
  const std::string xml = converted(replaced(envelope("", body, soap11), "<s:Body>",
                                             "<s:Body s:encodingStyle='urn:enc' x:id='1'>"),
                                    Version::v1_2);

  EXPECT_EQ(body_of(accepted(xml)), body);
  EXPECT_EQ(xpath(xml, "/s12:Envelope/s12:Body/x:get[@s11:encodingStyle]/namespace::r"), rm11);
  EXPECT_EQ(xpath(xml, "concat(count(//s12:Body/@*), //s12:Body/@x:id)"), "11");
}

TEST(Conversion, LeavesNoTraceOfTheOldVersionWhereNoneIsNeeded) {
  EXPECT_THAT(converted(envelope("<x:A s:mustUnderstand='true'/>"), Version::v1_1),
              Not(HasSubstr(soap12)));
  EXPECT_EQ(xpath(converted("<Envelope xmlns='" + soap11 + "'><Body/></Envelope>", Version::v1_2),
                  "count(/s12:Envelope/s12:Body)"),
            "1");
}

TEST(Conversion, TranslatesTheAttributesOfHeaderBlocks) {
  const std::string in_soap11 = converted(
      envelope(
          "<x:A s:mustUnderstand='true' s:role='urn:other' n='1'>a</x:A><x:B s:relay='1' s:role='" +
          soap12 +
          "/role/next'/>"
          "<x:C s:mustUnderstand='false' s:role='" +
          soap12 + "/role/ultimateReceiver'/>"),
      Version::v1_1);
  EXPECT_EQ(xpath(in_soap11, "//s11:Header/x:A[@s11:mustUnderstand='1'][@n='1'][.='a']/@s11:actor"),
            "urn:other");
  EXPECT_EQ(xpath(in_soap11, "//x:B[count(@*)=1]/@s11:actor"),
            "http://schemas.xmlsoap.org/soap/actor/next");
  EXPECT_EQ(xpath(in_soap11, "count(//x:C[not(@*)])"), "1");
  EXPECT_EQ(xpath(converted(in_soap11, Version::v1_2), "//x:A[@s12:mustUnderstand='1']/@s12:role"),
            "urn:other");
}

TEST(Conversion, CarriesAFaultsDetailAndNode) {
  const std::string detail = "<x:Why>r:name" + repeated("<line/>", 2000) + "</x:Why><Bare/>";
  const std::string in_soap12 = converted(
      soap11_fault("404", "<faultactor>urn:node</faultactor><detail>" + detail + "</detail>"),
      Version::v1_2);
  EXPECT_EQ(xpath(in_soap12,
                  "concat(//s12:Subcode/s12:Value, //s12:Node, count(//s12:Detail/x:Why/line), "
                  "count(//Bare))"),
            "_404urn:node20001");
  EXPECT_EQ(xpath(in_soap12, "//x:Why/namespace::r"), rm11);

  const std::string by_default =
      "<Envelope xmlns='" + soap12 +
      "'><Body><Fault><Code><Value>Sender</Value></Code><Reason><Text>no</Text></Reason><Detail "
      "xmlns:x='urn:x'><x:Why/><Inner/></Detail></Fault></Body></Envelope>";
  EXPECT_EQ(
      xpath(converted(by_default, Version::v1_1),
            "concat(//s11:Fault/faultstring, count(//detail/x:Why), count(//detail/s12:Inner))"),
      "no11");
}

TEST(Conversion, RefusesToLoseWhatFollowsTheBody) {
  const Message message =
      accepted(replaced(envelope("", order, soap11), "</s:Body>", "</s:Body><x:Trailer/>"));
  const Result<Payload> result = convert(message.payload, Version::v1_2);
  ASSERT_FALSE(result);
  EXPECT_THAT(result.error().message, HasSubstr("Trailer"));
}

TEST(Escaping, KeepsWhatXmlCanHoldAndReplacesTheRest) {
  EXPECT_EQ(escaped("a<>&\"\t\r\né€😀"), "a&lt;&gt;&amp;&quot;&#9;&#13;&#10;é€😀");
  for (const std::string illegal : {"\x01", "\xE9", "\xC0\xBC", "\xED\xA0\x80", "\xEF\xBF\xBF",
                                    "\x82\x80", "\xF4\x90\x80\x80"}) {
    EXPECT_EQ(escaped(illegal), repeated("\uFFFD", illegal.size()));
  }
}

TEST(Durations, AreReadAsPeersWriteThem) {
  EXPECT_EQ(parse_duration("PT00H10M00S"), 10min);
  EXPECT_EQ(parse_duration("P0Y0M1DT2H0M3.25S"), 26h + 3250ms);
  EXPECT_EQ(parse_duration("P1Y1M"), (365 + 28) * 24h);
  EXPECT_EQ(parse_duration("PT0S"), 0s);
  EXPECT_EQ(parse_duration("PT0.0000001S"), 1ms);
  EXPECT_EQ(parse_duration("P99999999999999999999999Y"), 36'500 * 24h);
  for (const char* wrong : {"", "P", "PT", "P1DT", "10", "-PT1S", "PT-1S", "P1S", "PT1S1M",
                            "PT1.5M", "PTS", "PT1.2.3S"}) {
    EXPECT_EQ(parse_duration(wrong), std::nullopt) << wrong;
  }
}

TEST(Durations, AreWrittenExactly) {
  EXPECT_EQ(format_duration(10min), "PT600S");
  EXPECT_EQ(format_duration(48h + 1005ms), "P2DT1.005S");
}

}  // namespace
}  // namespace rmproxy::soap::fixture
