#include <thread>

#include "tests/proxy/soap/fixture.h"

namespace rmproxy::soap::fixture {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string next12 = " s:role='" + soap12 + "/role/next'";

TEST(Headers, AddressingIsReadAndRemoved) {
  for (const std::string& wsa : {wsa2005, wsa2004}) {
    const auto in_version = [&](const std::string& xml) { return replaced(xml, wsa2005, wsa); };
    const Message message = accepted(in_version(
        envelope("<a:Action s:mustUnderstand='1'>\r\n urn:do </a:Action><a:To>urn:to?a&amp;b</a:To>"
                 "<a:MessageID>urn:<!-- split "
                 "-->i<![CDATA[d]]></a:MessageID><a:RelatesTo>urn:re</a:RelatesTo>"
                 "<a:ReplyTo><a:Address> urn:reply </a:Address></a:ReplyTo>"
                 "<a:FaultTo><a:Address>urn:fault</a:Address></a:FaultTo>")));

    EXPECT_EQ(ns::of(message.addressing.version.value()), wsa);
    EXPECT_EQ(message.action, "urn:do");
    EXPECT_EQ(message.addressing.to, "urn:to?a&b");
    EXPECT_EQ(message.addressing.message_id, "urn:id");
    EXPECT_EQ(message.addressing.relates_to, "urn:re");
    EXPECT_EQ(message.addressing.reply_to.value().address, "urn:reply");
    EXPECT_EQ(message.addressing.fault_to.value().address, "urn:fault");
    EXPECT_EQ(message.body_element, (QName{"urn:orders", "Order"}));
    EXPECT_EQ(sent(message.payload), in_version(envelope("")));
  }
}

TEST(Headers, ThoseOfOthersKeepTheirBytes) {
  const std::string mine =
      "<x:Token  s:mustUnderstand = 'true' a='>'>&#65;<![CDATA[<]]></x:Token >\r\n";
  const std::string theirs =
      "<!-- c --><a:To s:role='urn:other' s:mustUnderstand='1'>urn:t</a:To>"
      "<r:Sequence s:role='" +
      soap12 + "/role/none'/>";
  const Message message =
      accepted(envelope(mine + "<a:To>urn:to</a:To>" + theirs + "<r:AckRequested/>"));

  EXPECT_EQ(message.addressing.to, "urn:to");
  EXPECT_EQ(sent(message.payload), envelope(mine + theirs));
}

TEST(Headers, OursAreConsumedUnderEveryRoleThatWePlay) {
  const Message message =
      accepted(envelope("<a:To" + next12 + " s:mustUnderstand='1'>urn:to</a:To><a:Action s:role='" +
                        soap12 + "/role/ultimateReceiver'>urn:do</a:Action>"));
  EXPECT_EQ(message.addressing.to, "urn:to");
  EXPECT_EQ(message.action, "urn:do");
  EXPECT_EQ(sent(message.payload), envelope(""));
}

TEST(Headers, FromAndOtherRelationshipsPassWithoutMustUnderstand) {
  const Message message = accepted(envelope(
      "<a:From s:mustUnderstand='1' x:note='&lt;&amp;'><a:Address>urn:me</a:Address></a:From>"
      "<a:RelatesTo RelationshipType='urn:follows' s:mustUnderstand='true'>urn:1</a:RelatesTo>"
      "<a:RelatesTo RelationshipType='a:Reply'>urn:2</a:RelatesTo>"));
  const std::string xml = sent(message.payload);

  EXPECT_EQ(message.addressing.relates_to, "urn:2");
  EXPECT_THAT(xml, Not(HasSubstr("mustUnderstand")));
  EXPECT_EQ(xpath(xml, "//a:From[@x:note='<&']/a:Address"), "urn:me");
  EXPECT_EQ(xpath(xml, "concat(count(//a:RelatesTo), //a:RelatesTo/@RelationshipType)"),
            "1urn:follows");
}

TEST(Headers, AnUnknownMandatoryOneForUsIsNotUnderstood) {
  const std::string xml = envelope("<a:MessageID>urn:id</a:MessageID><x:Odd" + next12 +
                                   " s:mustUnderstand='1'/><r:Novel s:mustUnderstand='true'/>");
  const Unreadable problem = refused(xml);

  EXPECT_EQ(problem.fault.code, FaultCode::must_understand);
  EXPECT_EQ(problem.message_id, "urn:id");
  EXPECT_THAT(problem.fault.reason, AllOf(HasSubstr("Odd"), HasSubstr("Novel")));
  const std::string answer = sent(make_payload(problem.version, problem.fault, ""));
  EXPECT_EQ(xpath(answer, "count(//s12:Header/s12:NotUnderstood)"), "2");
  EXPECT_EQ(xpath(answer, "//s12:NotUnderstood[@qname='q:Odd']/namespace::q"), "urn:x");
  EXPECT_THAT(sent(accepted(xml, {}, Role::response).payload), HasSubstr("<x:Odd"));

  const std::string in_soap11 =
      "<x:Odd s:actor='http://schemas.xmlsoap.org/soap/actor/next' s:mustUnderstand='1'/>";
  EXPECT_EQ(refused(envelope(in_soap11, order, soap11)).fault.code, FaultCode::must_understand);
}

TEST(Headers, AnOptionalOneForUsPassesOnlyIfRelayed) {
  const std::string relayed = "<x:Kept" + next12 + " s:relay='true'/>";
  const Message message = accepted(envelope("<x:Dropped" + next12 + "/><r:Novel/>" + relayed));
  EXPECT_EQ(sent(message.payload), envelope(relayed));
}

TEST(Headers, ARepeatIsRefusedInARequestAndIgnoredInAResponse) {
  for (const std::string name :
       {"To", "Action", "MessageID", "RelatesTo", "ReplyTo", "FaultTo", "From"}) {
    const Fault fault =
        refused(envelope(repeated("<a:" + name + "><a:Address/></a:" + name + ">", 2))).fault;
    EXPECT_THAT(fault.subcodes, ElementsAre(QName{wsa2005, "InvalidAddressingHeader"},
                                            QName{wsa2005, "InvalidCardinality"}));
    EXPECT_THAT(fault.reason, HasSubstr("wsa:" + name));
  }
  EXPECT_THAT(
      refused(envelope(repeated("<a:RelatesTo RelationshipType='urn:t'/>", 2))).fault.reason,
      HasSubstr("more than one wsa:RelatesTo"));
  EXPECT_EQ(accepted(envelope("<a:To>1</a:To><a:To>2</a:To>"), {}, Role::response).addressing.to,
            "1");
}

TEST(ReferenceParameters, BecomeHeadersThatKeepTheirPrefixes) {
  const std::string reply_to =
      "<a:ReplyTo><a:Address>urn:r</a:Address><a:ReferenceParameters>"
      "<x:Key xmlns:wsa='urn:taken'>r:name</x:Key><Bare a:IsReferenceParameter='1'/>"
      "</a:ReferenceParameters></a:ReplyTo>";
  const EndpointReference to = accepted(envelope(reply_to)).addressing.reply_to.value();
  const std::string xml =
      "<Header xmlns='urn:default' xmlns:r='urn:wrong'>" + to.parameter_headers + "</Header>";

  EXPECT_EQ(xpath(xml, "//x:Key[@a:IsReferenceParameter='true']/namespace::r"), rm11);
  EXPECT_EQ(xpath(xml, "//Bare/@a:IsReferenceParameter"), "true");
}

TEST(ReferenceParameters, IncludeThePropertiesOf2004AndCarryNoMark) {
  const Message message = accepted(
      replaced(envelope("<a:ReplyTo><a:Address>urn:r</a:Address><a:ReferenceProperties><x:A>1</"
                        "x:A></a:ReferenceProperties>"
                        "<a:ReferenceParameters><x:B>2</x:B></a:ReferenceParameters></a:ReplyTo>"),
               wsa2005, wsa2004));
  const std::string xml = "<h>" + message.addressing.reply_to.value().parameter_headers + "</h>";
  EXPECT_EQ(xpath(xml, "concat(/h/x:A, /h/x:B, count(//@*))"), "120");
}

TEST(ReferenceParameters, ThatAreUnsafeOrHaveNoAddressAreRefused) {
  const auto with = [](const std::string& parameters) {
    return envelope("<a:ReplyTo><a:Address>urn:r</a:Address><a:ReferenceParameters>" + parameters +
                    "</a:ReferenceParameters></a:ReplyTo>");
  };
  EXPECT_THAT(refused(with("<a:Action>urn:forged</a:Action>")).fault.reason,
              HasSubstr("protocol header"));
  EXPECT_THAT(refused(with(repeated("<x:K/>", 1000))).fault.reason, HasSubstr("65536 bytes"));
  EXPECT_EQ(refused(envelope("<a:ReplyTo/>")).fault.subcodes.back().name, "MissingAddressInEPR");
}

TEST(Action, ComesFromHttpHoweverItIsWritten) {
  for (const http::Header& header : http::Headers{
           {"SOAPAction", "\"urn:a/b\""},
           {"soapaction", "urn:a/b"},
           {"Content-Type", "application/soap+xml;charset=\"UTF-8\";Action=\"urn:a/b\""},
           {"Content-Type",
            "application/soap+xml; note=\"x;action=no\"; action = urn:a/b ; charset=utf-8"}}) {
    for (const std::string& soap : {soap11, soap12}) {
      EXPECT_EQ(accepted(envelope("", order, soap), {header}).action, "urn:a/b") << header.value;
    }
  }
  const Message from_curl =
      accepted(envelope(""), {{"Content-Type", "application/x-www-form-urlencoded"}});
  EXPECT_EQ(from_curl.action, "");
  EXPECT_FALSE(from_curl.addressing.version);
}

TEST(Action, OfAnRmMessageCountsWhateverHttpSays) {
  const std::string action = "http://schemas.xmlsoap.org/ws/2005/02/rm/SequenceAcknowledgement";
  const std::string xml = envelope("<a:Action>" + action + "</a:Action>", "", soap11);
  EXPECT_EQ(accepted(xml, {{"SOAPAction", "urn:not-set"}}).action, action);
}

TEST(Action, MustAgreeWithHttpInARequest) {
  const std::string xml = envelope("<a:Action>urn:a</a:Action>", order, soap11);
  const Fault fault = refused(xml, {{"SOAPAction", "\"urn:b\""}}).fault;
  EXPECT_EQ(fault.subcodes.back().name, "ActionMismatch");
  EXPECT_THAT(fault.reason, AllOf(HasSubstr("urn:a"), HasSubstr("urn:b")));
  EXPECT_EQ(refused(replaced(xml, soap11, soap12),
                    {{"Content-Type", "application/soap+xml; action=urn:b"}})
                .fault.subcodes.back()
                .name,
            "ActionMismatch");

  EXPECT_EQ(accepted(xml, {{"SOAPAction", "\"\""}}).action, "urn:a");
  EXPECT_EQ(accepted(xml, {{"SOAPAction", "urn:b"}}, Role::response).action, "urn:a");
}

TEST(Action, CannotBreakOutOfAnHttpHeader) {
  const std::string action = "urn:\"é\r\nEvil: 1";
  for (const Version version : {Version::v1_1, Version::v1_2}) {
    std::string blocks;
    write_addressing(blocks, version, {.action = action});
    http::Request request{.headers = {{"content-type", "stale"}}};
    fill(request, make_payload(version, ""), blocks, action);

    const std::string safe = "\"urn:%22%C3%A9%0D%0AEvil: 1\"";
    const http::Headers for_soap11{{"Content-Type", "text/xml; charset=utf-8"},
                                   {"SOAPAction", safe}};
    const http::Headers for_soap12{
        {"Content-Type", "application/soap+xml; charset=utf-8; action=" + safe}};
    EXPECT_EQ(request.headers, version == Version::v1_1 ? for_soap11 : for_soap12);
    EXPECT_EQ(accepted(join(request.body), request.headers).action, action);
  }
}

TEST(Addressing, WhatIsWrittenIsReadBack) {
  std::string blocks;
  write_addressing(blocks, Version::v1_1,
                   {.version = AddressingVersion::v2004_08,
                    .action = "urn:do",
                    .message_id = "urn:<1>",
                    .relates_to = "urn:0",
                    .reply_to = "urn:me",
                    .must_understand = true});
  const std::string xml = sent(make_payload(Version::v1_1, ""), blocks);
  const Addressing read = accepted(xml).addressing;

  EXPECT_EQ(read.to, wsa2004 + "/role/anonymous");
  EXPECT_EQ(read.message_id, "urn:<1>");
  EXPECT_EQ(read.relates_to, "urn:0");
  EXPECT_EQ(read.reply_to.value().address, "urn:me");
  EXPECT_EQ(xpath(xml, "concat(//a04:Action/@s11:mustUnderstand, //a04:To/@s11:mustUnderstand)"),
            "11");
}

TEST(Addressing, TellsKindsOfAddressApart) {
  EXPECT_EQ(kind_of(""), AddressKind::anonymous);
  EXPECT_EQ(kind_of(wsa2005 + "/anonymous"), AddressKind::anonymous);
  EXPECT_EQ(kind_of(wsa2004 + "/role/anonymous"), AddressKind::anonymous);
  EXPECT_EQ(kind_of(wsa2005 + "/none"), AddressKind::none);
  EXPECT_EQ(kind_of(std::string(mailbox_prefix) + "1"), AddressKind::mailbox);
  EXPECT_EQ(kind_of("http://127.0.0.1/anonymous"), AddressKind::url);
}

TEST(Envelopes, OfEveryShapeTakeNewHeadersAndAreNotCopied) {
  const std::string prefixed = "<e:Envelope xmlns:e='" + soap11 + "' xmlns:s='urn:x'>";
  const std::string body = "<e:Body>" + order + "</e:Body></e:Envelope>";
  for (const std::string& xml :
       {prefixed + body, prefixed + "<e:Header/>" + body,
        prefixed + "\r\n<e:Header />\r\n<!-- <e:Body> -->" + body + "\n<!-- end -->",
        prefixed + "<e:Header></e:Header\n>" + body,
        "\xEF\xBB\xBF<?xml version='1.0' encoding='utf-8'?>\r\n<!-- c -->" + prefixed + body,
        "\n  <?xml version='1.0'?>" + prefixed + body,
        "<Envelope xmlns='" + soap11 + "'><Body>" + order + "</Body></Envelope>",
        prefixed + replaced(body, "</e:Body>", "</e:Body><s:Trailer/>")}) {
    const Bytes input(xml);
    const auto message = read_message({}, input, Role::request, {});
    ASSERT_TRUE(message) << xml << message.error().fault.reason;

    EXPECT_EQ(body_of(*message), order);
    EXPECT_EQ(message->payload.tail.view().end(), input.view().end());
    const std::string out = sent(message->payload, "<n:New xmlns:n='urn:x'>1</n:New>");
    EXPECT_EQ(
        xpath(out, "concat(/s11:Envelope/*[1]/self::s11:Header/x:New, /*/*[2]/self::s11:Body)"),
        "17")
        << out;
  }
  EXPECT_EQ(sent(accepted(prefixed + body).payload), prefixed + body);
}

TEST(Envelopes, WithMultiReferenceBodiesPassUnchanged) {
  const std::string body =
      "<x:get s:encodingStyle='urn:enc'><arg href='#1'/></x:get>\n"
      "<multiRef id='1' x:type='x:Item' xmlns:odd='not a uri'>5</multiRef>";
  const Message message = accepted(envelope("<a:To>urn:to</a:To>", body, soap11));
  EXPECT_EQ(message.body_element, (QName{"urn:x", "get"}));
  EXPECT_EQ(sent(message.payload), envelope("", body, soap11));
}

TEST(Envelopes, ThatAreBrokenGetASenderFaultThatNamesTheCause) {
  const std::string whole = envelope("");
  for (const auto& [xml, cause] :
       http::Headers{{"", "empty"},
                     {"{\"json\": 1}", "not XML"},
                     {"<html/>", "'html'"},
                     {whole.substr(0, whole.size() - 5), "not well-formed"},
                     {whole + "<more/>", "Extra content"},
                     {whole + std::string("\0junk", 5), "zero byte"},
                     {envelope("", "<a><b></a></b>"), "mismatch"},
                     {envelope("", "<u:a/>"), "prefix u"},
                     {envelope("", "&nbsp;"), "nbsp"},
                     {envelope("", "<a>caf\xE9 au lait</a>"), "not valid UTF-8"},
                     {"<!DOCTYPE a [<!ENTITY e 'x'>]>" + envelope("", "&e;"), "DOCTYPE"},
                     {replaced(whole, "<s:Body>" + order + "</s:Body>", ""), "no Body"},
                     {replaced(whole, "s:Body", "Body"), "'Body' of namespace ''"},
                     {replaced(whole, "</s:Body>", "</s:Body><s:Body/>"), "out of place"},
                     {replaced(whole, "</s:Body>", "</s:Body><s:Header/>"), "out of place"},
                     {replaced(whole, "</s:Body>", "</s:Body><x:Trailer/>"), "out of place"}}) {
    const Fault fault = refused(xml).fault;
    EXPECT_EQ(fault.code, FaultCode::sender);
    EXPECT_THAT(fault.reason, HasSubstr(cause));
    EXPECT_EQ(body_of(accepted(whole)), order);
  }
}

TEST(Envelopes, AreCheckedAcrossThePiecesThatTheParserReads) {
  const std::size_t offset = envelope("", "|").find('|');
  for (std::size_t at = 3990; at < 4010; ++at) {
    const std::string padding(at - offset, 'x');
    EXPECT_THAT(refused(envelope("", padding + "]]>" + padding)).fault.reason, HasSubstr("]]>"));
    const std::string legal = padding + "]]]\r\n€<![CDATA[]]]]>" + padding;
    EXPECT_EQ(body_of(accepted(envelope("", legal))), legal);
  }
}

TEST(Envelopes, ThatBreakLateAreAnsweredInTheirOwnVersions) {
  const Unreadable problem = refused(envelope("<a:MessageID>urn:id</a:MessageID>", "<open>"));
  EXPECT_EQ(problem.version, Version::v1_2);
  EXPECT_EQ(problem.addressing, AddressingVersion::v2005_08);
  EXPECT_EQ(problem.message_id, "urn:id");
  EXPECT_EQ(refused("junk", {{"Content-Type", "application/soap+xml"}}).version, Version::v1_2);
}

TEST(Envelopes, OfAnUnknownNamespaceAreAVersionMismatch) {
  const Unreadable problem = refused(envelope("", order, "urn:soap3"));
  EXPECT_EQ(problem.fault.code, FaultCode::version_mismatch);
  EXPECT_THAT(problem.fault.reason, HasSubstr("urn:soap3"));
  EXPECT_EQ(xpath(sent(make_payload(problem.version, problem.fault, "")),
                  "count(/s11:Envelope/s11:Header/s12:Upgrade/s12:SupportedEnvelope)"),
            "2");
}

TEST(Limits, AreExactAndNameTheirSetting) {
  const std::string block = "<x:A>" + std::string(9000, 'h') + "</x:A>";
  const std::string xml = envelope(block, "<a><b><c/></b></a>");
  const Limits exact{xml.size(), block.size() + std::string("<s:Header></s:Header>").size(), 5};
  EXPECT_EQ(sent(accepted(xml, {}, Role::request, exact).payload), xml);

  const Fault too_large = refused(xml, {}, {.max_message_size = exact.max_message_size - 1}).fault;
  EXPECT_THAT(too_large.reason, HasSubstr("limits.max_message_size"));
  EXPECT_EQ(too_large.http_status, 413);
  for (const std::size_t size : {exact.max_header_size - 1, std::size_t{100}}) {
    EXPECT_THAT(refused(xml, {}, {.max_header_size = size}).fault.reason,
                HasSubstr("limits.max_soap_header_size"));
  }
  EXPECT_THAT(refused(xml, {}, {.max_depth = 4}).fault.reason, HasSubstr("limits.max_xml_depth"));
}

TEST(Limits, StopWhatWouldTakeTheParserQuadraticTime) {
  const auto numbered = [](const std::string& before, const std::string& after, int count) {
    std::string all;
    for (int n = 0; n < count; ++n) all.append(before).append(std::to_string(n)).append(after);
    return all;
  };
  const auto with_attributes = [&](const std::string& name, int count) {
    return envelope("", "<e" + numbered(" " + name, "='u'", count) + "/>" + std::string(9000, ' '));
  };
  EXPECT_EQ(accepted(with_attributes("a", 1024)).body_element.name, "e");
  for (const int count : {1025, 500'000}) {
    EXPECT_THAT(refused(with_attributes("a", count)).fault.reason, HasSubstr("1024 attributes"));
    EXPECT_THAT(refused(with_attributes("xmlns:p", count)).fault.reason,
                HasSubstr("1024 namespace"));
  }
  EXPECT_THAT(refused(envelope("", numbered("<e", "/>", 120'000))).fault.reason,
              HasSubstr("different names"));
  EXPECT_THAT(
      refused(envelope("", "<r:CreateSequence>" + repeated("<e/>", 70'000) + "</r:CreateSequence>"))
          .fault.reason,
      HasSubstr("65536 elements"));
}

TEST(Limits, StopANamespaceFromBeingCopiedIntoGigabytes) {
  EXPECT_THAT(refused(replaced(envelope(""), "urn:x", std::string(4097, 'u'))).fault.reason,
              HasSubstr("4096 bytes"));
}

TEST(Limits, AllowAHugeTextSection) {
  const std::string body = "<a><![CDATA[" + std::string(12 << 20, 'c') + "]]></a>";
  const Message message = accepted(envelope("", body));
  EXPECT_EQ(message.body_end - message.body_begin, body.size());
}

TEST(Parser, OutlastsAnyNumberOfNamesAndItsThread) {
  std::optional<Message> first;
  std::thread([&] {
    first = accepted(envelope(""));
    for (int n = 0; n < 600; ++n) {
      const std::string name = std::string(40'000, 'n') + std::to_string(n);
      ASSERT_EQ(accepted(envelope("", "<" + name + "/>")).body_element.name, name);
    }
  }).join();
  EXPECT_TRUE(first.value().envelope.body().first_child().is("urn:orders", "Order"));
}

const std::string security_start = "<w:Security s:mustUnderstand='1' xmlns:w='" +
                                   std::string(ns::wsse) + "' xmlns:u='" + std::string(ns::wsu) +
                                   "'>";
const std::string security_timestamp =
    "<u:Timestamp><u:Created>c</u:Created><u:Expires>e</u:Expires></u:Timestamp>";
const std::string security_token =
    "<w:UsernameToken><w:Username> ann </w:Username><w:Password Type='urn:text'> "
    "p&amp;w</w:Password>"
    "<w:Nonce>bm8=</w:Nonce><u:Created>now</u:Created></w:UsernameToken>";

TEST(SecurityHeader, IsReadAndPassedOnUntilItsCredentialsAreRemoved) {
  const std::string security =
      security_start + security_timestamp + security_token + "</w:Security>";
  Message message = accepted(envelope("<a:To>urn:to</a:To><x:A/>" + security + "<x:B/>"));
  const UsernameToken token = message.security.value().token.value();
  const Timestamp timestamp = message.security->timestamp.value();

  EXPECT_THAT((std::vector{token.user, token.password, token.type, token.nonce, token.created,
                           timestamp.created, timestamp.expires}),
              ElementsAre("ann", " p&w", "urn:text", "bm8=", "now", "c", "e"));
  EXPECT_FALSE(message.security->ambiguous);
  EXPECT_EQ(sent(message.payload), envelope("<x:A/>" + security + "<x:B/>"));
  remove_credentials(message);
  remove_credentials(message);
  EXPECT_EQ(sent(message.payload), envelope("<x:A/><x:B/>"));
}

TEST(SecurityHeader, KeepsItsOtherContentAndLosesEveryToken) {
  Message message = accepted(envelope(security_start + security_token + "<x:Signature/>" +
                                      security_token + "</w:Security>"));
  EXPECT_TRUE(message.security.value().ambiguous);
  remove_credentials(message);
  EXPECT_EQ(sent(message.payload), envelope(security_start + "<x:Signature/></w:Security>"));
}

}  // namespace
}  // namespace rmproxy::soap::fixture
