#include "tests/proxy/rm/codec_fixture.h"

namespace rmproxy::rm::codec_fixture {
namespace {

using testing::HasSubstr;

std::string read_back(const std::string& xml) { return describe(content_of(accepted(xml))); }

soap::Fault fault_for(const std::string& xml) {
  const auto content = read_content(accepted(xml));
  if (content) throw std::runtime_error("accepted: " + xml);
  return content.error();
}

std::string sequence_block(const std::string& number) {
  return "<r:Sequence><r:MessageNumber>" + number +
         "</r:MessageNumber><x:Extension/><r:Identifier> urn:a </r:Identifier></r:Sequence>";
}

std::string ack_block(const std::string& children) {
  return "<r:SequenceAcknowledgement><r:Identifier>urn:b</r:Identifier>" + children +
         "</r:SequenceAcknowledgement>";
}

TEST(Codec, ReadsWhatItWritesInEveryDialect) {
  for (const Dialect& dialect : all_dialects()) {
    for (const Content& content : sample_contents(dialect.rm)) {
      const Content read = content_of(accepted(written(dialect, content)));
      EXPECT_EQ(describe(read), describe(content));
      if (!std::holds_alternative<MakeConnection>(content.body)) {
        EXPECT_EQ(read.version, dialect.rm);
      }
    }
  }
}

TEST(Codec, WritesOnlyWhatEachVersionHas) {
  const Content content{.sequence = {{"urn:a", 1, true}},
                        .acknowledgements = {{.identifier = "urn:b", .final = true}},
                        .body = TerminateSequence{"urn:a", 5}};
  const std::string in_rm10 = written({Version::v1_0}, content);
  EXPECT_EQ(read_back(in_rm10), "terminate urn:a 0; message urn:a 1 last; ack urn:b []");
  EXPECT_EQ(xpath(in_rm10, "count(//r10:AcknowledgementRange[@Lower=0][@Upper=0])"), "1");

  const std::string in_rm11 = written({Version::v1_1}, content);
  EXPECT_EQ(read_back(in_rm11), "terminate urn:a 5; message urn:a 1; ack urn:b [] final");
  EXPECT_EQ(xpath(in_rm11,
                  "concat(count(//r:None), count(//r:LastMessage), "
                  "count(//r:*/@s12:mustUnderstand), //r:Sequence/@s12:mustUnderstand)"),
            "1011");
}

TEST(Codec, EndsCreateSequenceWithItsTokenReferenceAndReadsPastOne) {
  const Content content{.body = CreateSequence{.acks_to = {"urn:back"},
                                               .offer = Offer{"urn:b"},
                                               .uses_str = true,
                                               .token_reference =
                                                   "<o:SecurityTokenReference xmlns:o='urn:wsse'>"
                                                   "<o:Reference URI='urn:context'/>"
                                                   "</o:SecurityTokenReference>"}};
  for (const Version version : {Version::v1_0, Version::v1_1}) {
    const std::string xml = written({version}, content);
    const bool has_header = version == Version::v1_1;
    EXPECT_EQ(xpath(xml, "local-name(//s12:Body/*/*[last()])"), "SecurityTokenReference");
    EXPECT_EQ(xpath(xml, "count(//r:UsesSequenceSTR[@s12:mustUnderstand])"),
              has_header ? "1" : "0");
    const auto read = std::get<CreateSequence>(content_of(accepted(xml)).body);
    EXPECT_EQ(read.uses_str, has_header);
    EXPECT_EQ(read.offer.value().identifier, "urn:b");
  }
}

TEST(Codec, NamesEachMessageByItsAction) {
  EXPECT_EQ(action_of({Version::v1_0}, {.body = LastMessage{}}), rm10 + "/LastMessage");
  EXPECT_EQ(action_of({}, {.body = CloseSequenceResponse{}}), rm11 + "/CloseSequenceResponse");
  EXPECT_EQ(action_of({}, {.ack_requests = {"urn:a"}, .body = HeadersOnly{}}),
            rm11 + "/AckRequested");
  EXPECT_EQ(
      action_of(
          {}, {.acknowledgements = {{"urn:b"}}, .ack_requests = {"urn:a"}, .body = HeadersOnly{}}),
      rm11 + "/SequenceAcknowledgement");
  EXPECT_EQ(action_of({}, {.body = MakeConnection{}}),
            std::string(soap::ns::mc) + "/MakeConnection");
}

TEST(Codec, FindsNothingInAPlainMessageOrInHeadersForOthers) {
  for (const std::string& xml :
       {envelope(""), envelope("", ""), envelope("<r:Sequence s:role='urn:other'/>")}) {
    const Content content = content_of(accepted(xml));
    EXPECT_EQ(describe(content), "application");
    EXPECT_FALSE(content.version);
  }
}

TEST(Codec, TakesChildrenInAnyOrderAndMergesRanges) {
  const std::string ack = ack_block(
      "<r:Final/><r:AcknowledgementRange Upper='9' Lower='5'/><r:AcknowledgementRange Lower=' 1' "
      "Upper='+4 '/>");
  EXPECT_EQ(read_back(envelope(sequence_block(" 007 ") + ack)),
            "application; message urn:a 7; ack urn:b [1-9] final");
}

TEST(Codec, TellsAnEmptyApplicationBodyFromALoneAcknowledgement) {
  const std::string ack = ack_block("<r:None/>");
  EXPECT_EQ(read_back(envelope(ack, "")), "headers-only; ack urn:b []");
  EXPECT_EQ(read_back(envelope("<a:Action>urn:do</a:Action>" + ack, "")),
            "application; ack urn:b []");
  EXPECT_EQ(read_back(envelope(sequence_block("1") + ack, "")),
            "application; message urn:a 1; ack urn:b []");
}

TEST(Codec, BelievesTheRangesOfAnAcknowledgementThatAlsoSaysNone) {
  const std::string ack = ack_block("<r:AcknowledgementRange Lower='1' Upper='2'/><r:None/>");
  EXPECT_EQ(read_back(envelope(ack, "")), "headers-only; ack urn:b [1-2]");
}

TEST(Codec, ReadsAZeroExpiresAsNever) {
  EXPECT_EQ(read_back(envelope(
                "",
                "<r:CreateSequenceResponse><r:Identifier>urn:a</"
                "r:Identifier><r:Expires>P0Y0M0DT0H0M0.0S</r:Expires></r:CreateSequenceResponse>")),
            "created urn:a");
}

TEST(Codec, RefusesBrokenContentByName) {
  const std::string acks_to = "<r:AcksTo><a:Address>urn:b</a:Address></r:AcksTo>";
  const auto create = [](const std::string& children) {
    return envelope("", "<r:CreateSequence>" + children + "</r:CreateSequence>");
  };
  const auto poll = [](const std::string& children) {
    return envelope("", "<MakeConnection xmlns='" + std::string(soap::ns::mc) + "'>" + children +
                            "</MakeConnection>");
  };
  const std::vector<std::array<std::string, 3>> cases{
      {envelope(sequence_block("0")), "", "start at 1"},
      {envelope(sequence_block("-1")), "", "'-1'"},
      {envelope(sequence_block("9223372036854775808")), "MessageNumberRollover", "new sequence"},
      {envelope(sequence_block("99999999999999999999999")), "MessageNumberRollover",
       "new sequence"},
      {envelope(sequence_block("1") + sequence_block("2")), "", "more than once"},
      {envelope("<r:AckRequested/>"), "", "AckRequested has no Identifier"},
      {envelope(ack_block("<r:AcknowledgementRange Lower='2' Upper='1'/>")), "", "Lower above"},
      {envelope(ack_block("<r:AcknowledgementRange Lower='1'/>")), "", "Upper"},
      {envelope(sequence_block("1") + "<AckRequested xmlns='" + rm10 + "'/>"), "", "mixes"},
      {envelope("<a:Action>" + rm11 + "/CreateSequence</a:Action>"), "ActionNotSupported",
       "calls for"},
      {envelope("", "<CloseSequence xmlns='" + rm10 + "'/>"), "ActionNotSupported",
       "CloseSequence"},
      {create(""), "CreateSequenceRefused", "no AcksTo"},
      {create("<r:AcksTo/>"), "CreateSequenceRefused", "Address"},
      {create(acks_to + "<r:Expires>soon</r:Expires>"), "CreateSequenceRefused", "'soon'"},
      {create(acks_to + "<r:Offer/>"), "CreateSequenceRefused", "Offer has no Identifier"},
      {poll(""), "MissingSelection", "Address"},
      {poll("<x:Topic/>"), "UnsupportedSelection", "Topic"}};
  for (const auto& [xml, subcode, cause] : cases) {
    const soap::Fault fault = fault_for(xml);
    EXPECT_EQ(fault.subcodes.empty() ? "" : fault.subcodes.front().name, subcode) << xml;
    EXPECT_THAT(fault.reason, HasSubstr(cause));
  }
}

TEST(SequenceFaults, AreRecognisedAsWrittenInEveryDialect) {
  for (const Dialect& dialect : all_dialects()) {
    const bool is_rm10 = dialect.rm == Version::v1_0;
    for (const auto& [kind, name] : fault_kinds) {
      const soap::Message message =
          accepted(written(dialect, make_fault(dialect, {kind, "urn:a&b"}, "why")));
      if (is_rm10 && kind == FaultKind::wsrm_required) {
        EXPECT_EQ(message.fault.value().subcodes.at(0).name, "ActionNotSupported");
        continue;
      }
      const bool is_lacking = name == (is_rm10 ? "closed" : "past-last");
      const bool is_general = name == "refused" || name == "busy" || name == "required";
      EXPECT_EQ(describe(content_of(message)), "application; fault " +
                                                   (is_lacking ? "terminated" : name) +
                                                   (is_general ? " []" : " [urn:a&b]"));
      EXPECT_EQ(
          message.action,
          std::string(is_rm10 ? soap::ns::of(dialect.addressing) : soap::ns::rm11) + "/fault");
    }
  }
}

TEST(SequenceFaults, PutTheirDetailWhereWcfLooksForIt) {
  const auto rollover = [](Version rm, soap::Version version) {
    return written({rm, version},
                   make_fault({rm, version}, {FaultKind::message_number_rollover, "urn:a"}, "why"));
  };
  EXPECT_EQ(
      xpath(rollover(Version::v1_0, soap::Version::v1_1),
            "concat(//faultcode, ' ', //s11:Header/r10:SequenceFault/*[2]/self::r10:Identifier)"),
      "s:Client urn:a");
  EXPECT_EQ(xpath(rollover(Version::v1_1, soap::Version::v1_1),
                  "//r:SequenceFault/*[2]/self::r:Detail/*[1]/self::r:Identifier"),
            "urn:a");
  EXPECT_EQ(xpath(rollover(Version::v1_1, soap::Version::v1_2),
                  "concat(count(//r:SequenceFault), //s12:Detail/r:Identifier, "
                  "//s12:Detail/*[2]/self::r:MaxMessageNumber)"),
            "0urn:a9223372036854775807");
  EXPECT_EQ(xpath(written({}, invalid_acknowledgement({}, {"urn:b", Ranges::parse("1-9").value()})),
                  "//s12:Detail/r:SequenceAcknowledgement/r:AcknowledgementRange/@Upper"),
            "9");
}

TEST(SequenceFaults, AreRecognisedByTheirCodeAlone) {
  const auto with_code = [](const std::string& code, const std::string& more = "") {
    return read_back(envelope("<a:Action>urn:any</a:Action>",
                              "<s:Fault><faultcode>" + code + "</faultcode>" + more + "</s:Fault>",
                              soap11));
  };
  EXPECT_EQ(with_code("r:UnknownSequence"), "application; fault unknown []");
  EXPECT_EQ(with_code("r:SequenceClosed", "<detail><r:Identifier>urn:a</r:Identifier></detail>"),
            "application; fault closed [urn:a]");
  EXPECT_EQ(with_code("r:WsrmRequired"), "application; fault required []");
  EXPECT_EQ(with_code("x:UnknownSequence"), "application");
}

}  // namespace
}  // namespace rmproxy::rm::codec_fixture
