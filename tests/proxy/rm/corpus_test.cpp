// The codec against the published schemas and against messages recorded from other stacks. They
// are not part of this repository: RMPROXY_CORPUS names the folder that holds them.

#include <libxml/catalog.h>
#include <libxml/xmlschemas.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

#include "proxy/soap/package.h"
#include "tests/proxy/rm/codec_fixture.h"

namespace rmproxy::rm::codec_fixture {
namespace {

class Corpus : public testing::Test {
 protected:
  void SetUp() override {
    const char* folder = std::getenv("RMPROXY_CORPUS");
    if (folder == nullptr) GTEST_SKIP() << "RMPROXY_CORPUS is not set";
    folder_ = folder;
  }

  std::map<std::string, std::string> files_in(const std::string& name) const {
    std::map<std::string, std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(folder_ / name)) {
      std::ostringstream bytes;
      bytes << std::ifstream(entry.path(), std::ios::binary).rdbuf();
      if (entry.path().extension() != ".md") files[entry.path().stem()] = bytes.str();
    }
    return files;
  }

  std::filesystem::path folder_;
};

class Schemas {
 public:
  Schemas(const std::filesystem::path& folder, AddressingVersion addressing) {
    xmlSetExternalEntityLoader(xmlNoNetExternalEntityLoader);
    xmlLoadCatalog((folder / "catalog.xml").c_str());
    const bool is_2004 = addressing == AddressingVersion::v2004_08;
    xmlSchemaParserCtxt* parser =
        xmlSchemaNewParserCtxt((folder / (is_2004 ? "all-wsa2004.xsd" : "all-wsa10.xsd")).c_str());
    xmlSchemaSetParserStructuredErrors(
        parser, [](void*, auto*) {}, nullptr);
    schema_.reset(xmlSchemaParse(parser));
    xmlSchemaFreeParserCtxt(parser);
    if (!schema_) throw std::runtime_error("the schemas do not load");
  }

  std::vector<std::string> errors_in(const std::string& xml) const {
    std::vector<std::string> errors;
    const Document document = parsed(xml);
    xmlSchemaValidCtxt* validator = xmlSchemaNewValidCtxt(schema_.get());
    xmlSchemaSetValidStructuredErrors(
        validator,
        [](void* list, auto* error) {
          static_cast<std::vector<std::string>*>(list)->emplace_back(error->message);
        },
        &errors);
    xmlSchemaValidateDoc(validator, document.get());
    xmlSchemaFreeValidCtxt(validator);
    return errors;
  }

 private:
  std::unique_ptr<xmlSchema, decltype(&xmlSchemaFree)> schema_{nullptr, xmlSchemaFree};
};

std::vector<std::string> everything_written(const Dialect& dialect) {
  std::vector<soap::Fault> faults{
      invalid_acknowledgement(dialect, {"urn:b", Ranges::parse("1-9").value()}),
      unsupported_selection({"urn:x", "Topic"}),
      soap::header_required(dialect.addressing, "MessageID"),
      soap::invalid_address(dialect.addressing, "ReplyTo", "why"),
      soap::action_not_supported(dialect.addressing, "urn:do", "why"),
      refused(envelope("", order, "urn:soap3")).fault,
      refused(envelope("<r:Novel s:mustUnderstand='1'/>", order,
                       std::string(soap::ns::of(dialect.soap))))
          .fault};
  for (const auto& kind : fault_kinds) {
    faults.push_back(make_fault(dialect, {kind.first, "urn:a"}, "why"));
  }

  std::vector<std::string> all;
  for (const Content& content : sample_contents(dialect.rm)) {
    all.push_back(written(dialect, content));
  }
  const auto other =
      dialect.soap == soap::Version::v1_1 ? soap::Version::v1_2 : soap::Version::v1_1;
  for (const soap::Fault& fault : faults) {
    all.push_back(written(dialect, fault));
    all.push_back(sent(*soap::convert(accepted(all.back()).payload, other)));
  }
  return all;
}

TEST_F(Corpus, EverythingWeWriteIsValidWhereverTheSchemasAllowIt) {
  for (const Dialect& dialect : all_dialects()) {
    const Schemas schemas(folder_ / "schemas", dialect.addressing);
    ASSERT_FALSE(schemas.errors_in(envelope("<r:Sequence/>")).empty());
    const bool is_rm11 = dialect.rm == Version::v1_1;
    for (const std::string& xml : everything_written(dialect)) {
      // The RM 1.1 schema has no room for an address of 2004/08, which WCF allows. Nor does it let
      // a SequenceFault's Detail hold the RM elements that WCF needs there.
      const bool has_old_address = is_rm11 && dialect.addressing == AddressingVersion::v2004_08 &&
                                   xpath(xml, "count(//r:AcksTo)") != "0";
      const bool has_header_detail = xpath(xml, "count(//r:SequenceFault/r:Detail)") != "0";
      std::vector<std::string> errors = schemas.errors_in(xml);
      std::erase_if(errors, [&](const std::string& error) {
        return (has_old_address && error.starts_with("Element '{" + wsa2004 +
                                                     "}Address': This element is not expected")) ||
               (has_header_detail &&
                error.find("Expected is ( ##other{" + rm11) != std::string::npos);
      });
      EXPECT_THAT(errors, testing::IsEmpty()) << xml;
    }
  }
}

TEST_F(Corpus, EverySampleMessageIsUnderstood) {
  const std::string anonymous = wsa2005 + "/anonymous";
  const std::string gsoap_a = "urn:uuid:57af3e8b-1787-4e12-ab8b-45673200000000";
  const std::string gsoap_b = "urn:uuid:5d0c7e1a-92b4-4f37-8c65-1e7a3b9d40f2";
  const std::string sandesha_a = "urn:uuid:879853A6871A66641C1179807373270";
  const std::string wcf_b = "urn:uuid:be73ae30-145a-4bd6-bf04-ee6a3b1edfce";
  const std::string wcf_a = "urn:uuid:656652b8-9af2-4e94-9d07-2dc21c05ed27";
  const std::map<std::string, std::string> expected{
      {"cxf-10-ack-padded-numbers", "headers-only; ack http://Business456.com/RM/ABC [1-3]"},
      {"cxf-10-sequence-wsa2004", "application; message http://Business456.com/RM/ABC 1"},
      {"gsoap-11-close-response-no-final",
       "closed " + gsoap_a + "; ack " + gsoap_a + " [1-2]; ask " + gsoap_b},
      {"gsoap-11-close-sequence",
       "close " + gsoap_a + " 2; ack " + gsoap_b + " [1-2]; ask " + gsoap_b},
      {"gsoap-11-create-sequence",
       "create " + anonymous + " expires 600000 offer " + gsoap_b + " at " + anonymous},
      {"gsoap-11-fault-unknown-sequence-soap11", "application; fault unknown []"},
      {"gsoap-11-terminate-response-final-first",
       "terminated " + gsoap_a + "; ack " + gsoap_a + " [1-2] final"},
      {"metro-11-create-sequence-signed",
       "create " + anonymous + " offer uuid:df3350ab-089a-4bef-915f-9cc33dca6a24 at " + anonymous},
      {"sandesha2-10-ack-ranges-and-nacks",
       "headers-only; ack uuid:897ee740-1624-11da-a28e-b3b9c4e71445 [1-2,4-6,8-10] nack 3 nack 7"},
      {"sandesha2-10-create-sequence",
       "create http://127.0.0.1:9090/axis/services/RMService offer "
       "uuid:c3671020-15e0-11da-9b3b-f0439d4867bd"},
      {"sandesha2-10-request-last-message", "application; message " + sandesha_a + " 1 last"},
      {"sandesha2-10-terminate-with-ack",
       "terminate " + sandesha_a + " 0; ack urn:uuid:546F6F33FB7D8BBE351179807372769 [1-1]"},
      {"sandesha2-11-make-connection",
       "poll "
       "http://docs.oasis-open.org/wsrx/wsrm/200702/"
       "anonymous?id=550e8400-e29b-11d4-a716-446655440000 "
       "urn:uuid:6367739C8350488CD411576188379313"},
      {"wcf-10-create-sequence", "create " + anonymous + " offer " + wcf_b},
      {"wcf-10-last-message",
       "last-message; message urn:uuid:27079656-f1cf-460d-9289-28f43f664fbe 4 last; ack " + wcf_b +
           " [1-3] room 8"},
      {"wcf-11-close-response-final",
       "closed " + wcf_a + "; ack " + wcf_a + " [1-30] final room 8"}};

  const auto files = files_in("messages");
  EXPECT_EQ(files.size(), expected.size());
  for (const auto& [name, xml] : files) {
    const Content content = content_of(accepted(xml));
    EXPECT_EQ(describe(content), expected.at(name));
    EXPECT_EQ(content.version,
              name.find("-10-") != std::string::npos ? Version::v1_0 : Version::v1_1);
  }
}

struct Recorded {
  soap::Role role;
  http::Headers headers;
  std::string body;
};

// Each record is a line "=== connection N, DIRECTION, SIZE bytes ===" and then an HTTP message.
std::vector<Recorded> messages_in(const std::string& recording) {
  std::vector<Recorded> messages;
  std::istringstream in(recording);
  for (std::string title; std::getline(in >> std::ws, title);) {
    std::string bytes(std::stoul(title.substr(title.rfind(',') + 1)), '\0');
    in.read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
    const std::size_t blank = bytes.find("\r\n\r\n");
    Recorded message{bytes.starts_with("POST") ? soap::Role::request : soap::Role::response,
                     {},
                     bytes.substr(blank + 4)};
    std::istringstream head(bytes.substr(0, blank));
    for (std::string line; std::getline(head, line);) {
      const std::size_t colon = line.find(':');
      message.headers.push_back({line.substr(0, colon), std::string(trim(line.substr(colon + 1)))});
    }
    if (!message.body.empty()) messages.push_back(std::move(message));
  }
  return messages;
}

// What describe() should say of a recorded envelope, worked out with XPath.
std::string description_by_xpath(const std::string& xml, const std::string& r) {
  const auto text = [&](const std::string& path) {
    return xpath(xml, replaced(path, "r:", r + ":"));
  };
  const auto when = [&](const std::string& path, const std::string& words) {
    return text("boolean(" + path + ")") == "true" ? words : "";
  };
  const auto labelled = [&](const std::string& label, const std::string& path) {
    return when(path, label + text(path));
  };

  const std::string action = xpath(xml, "//a:Action");
  const std::string identifier = text("/*/*[2]/*/r:Identifier");
  const std::string last = text("sum(//r:LastMsgNumber)");
  const std::string expires = when("/*/*[2]/*/r:Expires[.='PT00H10M00S']", " expires 600000");
  const std::map<std::string, std::string> bodies{
      {"CreateSequence", "create " + text("//r:AcksTo") + expires +
                             labelled(" offer ", "//r:Offer/r:Identifier") +
                             labelled(" at ", "//r:Endpoint[.!='']")},
      {"CreateSequenceResponse",
       "created " + identifier + expires +
           when("//r:IncompleteSequenceBehavior[.='NoDiscard']", " behavior 0") +
           when("//r:IncompleteSequenceBehavior[.='DiscardFollowingFirstGap']", " behavior 1") +
           labelled(" accept ", "//r:Accept")},
      {"CloseSequence", "close " + identifier + " " + last},
      {"CloseSequenceResponse", "closed " + identifier},
      {"TerminateSequence", "terminate " + identifier + " " + last},
      {"TerminateSequenceResponse", "terminated " + identifier},
      {"SequenceAcknowledgement", "headers-only"},
      {"LastMessage", "last-message"},
      {"fault", "application; fault terminated [" + text("//s12:Detail/r:Identifier") + "]"}};

  const std::string range =
      when("//r:AcknowledgementRange[@Upper>0]", text("concat(//r:*/@Lower, '-', //r:*/@Upper)"));
  return (action.starts_with("urn:") ? "application"
                                     : bodies.at(action.substr(action.rfind('/') + 1))) +
         labelled("; message ", "//r:Sequence/r:Identifier") +
         labelled(" ", "//r:Sequence/r:MessageNumber") + when("//r:LastMessage", " last") +
         when("//r:SequenceAcknowledgement",
              "; ack " + text("//r:SequenceAcknowledgement/r:Identifier") + " [" + range + "]") +
         when("//r:Final", " final") +
         labelled(" room ", "//r:*/*[local-name()='BufferRemaining']") +
         labelled("; ask ", "//r:AckRequested/r:Identifier");
}

TEST_F(Corpus, EveryRecordedMessageIsUnderstood) {
  std::size_t count = 0;
  for (const auto& [name, recording] : files_in("wire")) {
    const bool is_rm10 = name.find("rm10") != std::string::npos;
    for (const auto& [role, headers, body] : messages_in(recording)) {
      SCOPED_TRACE(body);
      const std::size_t begin = body.rfind('<', body.find(":Envelope"));
      const std::string xml = body.substr(begin, body.rfind('>') + 1 - begin);
      const soap::Message message = accepted(body, headers, role);
      const Content content = content_of(message);

      EXPECT_EQ(describe(content), description_by_xpath(xml, is_rm10 ? "r10" : "r"));
      EXPECT_EQ(content.version, is_rm10 ? Version::v1_0 : Version::v1_1);
      EXPECT_EQ(message.action, xpath(xml, "//a:Action"));
      EXPECT_EQ(message.addressing.message_id, xpath(xml, "//a:MessageID"));
      EXPECT_EQ(message.addressing.relates_to, xpath(xml, "//a:RelatesTo"));
      EXPECT_EQ(xpath(soap::envelope_of(message.payload), "count(/*/*[1]/*)"), "0");
      EXPECT_TRUE(body.ends_with(message.payload.tail.view()));
      ++count;
    }
  }
  EXPECT_GE(count, 100U);
}

}  // namespace
}  // namespace rmproxy::rm::codec_fixture
