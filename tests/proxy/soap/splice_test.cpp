// Properties of scanning and splicing, over generated envelopes.

#include <rapidcheck.h>

#include "proxy/soap/escape.h"
#include "tests/proxy/soap/fixture.h"

namespace rmproxy::soap::fixture {
namespace {

std::size_t below(std::size_t bound) {
  return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, bound));
}

std::string one_of(const std::vector<std::string>& choices) {
  return choices[below(choices.size())];
}

// Long runs move the tags across the pieces in which the parser reads.
std::string any_filler() {
  return one_of({"", "\r\n\t", "<!-- <s:Body> é -->", std::string(below(5000), ' ')});
}

std::string any_element(int depth) {
  const std::string name = one_of({"x:a", "plain", "x:Body", "é", "x:" + std::string(300, 'n')});
  std::string xml = "<" + name +
                    one_of({"", " ", " v='/>'", "\r\nx:v = \"&lt;€\" xmlns='urn:d' ",
                            " v='" + std::string(below(5000), 'v') + "'"});
  if (below(4) == 0) return xml + "/>";
  xml += ">";
  for (std::size_t n = below(4); n > 0; --n) {
    xml += depth > 0 && below(2) == 0 ? any_element(depth - 1)
                                      : one_of({"]] ", "&amp;&#x20AC;", "<![CDATA[</s:Header>]]>",
                                                repeated("€", below(2000)), any_filler()});
  }
  return xml + "</" + name + one_of({">", "\n>"});
}

struct Generated {
  std::string blocks;
  std::string passed_on;
  std::string body;
};

Generated any_message() {
  std::vector<std::string> ours{
      "<a:Action>urn:do</a:Action>", "<To xmlns='" + wsa2005 + "' />",
      "<r:AckRequested><r:Identifier>1</r:Identifier></r:AckRequested\n>"};
  Generated message{.body = any_filler() + any_element(3) + any_filler()};
  while (!ours.empty()) {
    const std::string theirs = any_filler() + (below(2) == 0 ? any_element(2) : "");
    message.blocks += theirs + ours.back();
    message.passed_on += theirs;
    ours.pop_back();
  }
  return message;
}

TEST(Splicing, RemovesOurHeadersAndKeepsEveryOtherByte) {
  EXPECT_TRUE(rc::check([] {
    const Generated generated = any_message();
    const Message message = accepted(envelope(generated.blocks, generated.body));
    RC_ASSERT(message.action == "urn:do");
    RC_ASSERT(body_of(message) == generated.body);
    RC_ASSERT(sent(message.payload, "<x:New/>") ==
              envelope(generated.passed_on + "<x:New/>", generated.body));
  }));
}

TEST(Splicing, KeepsTheBodyThroughBothConversions) {
  EXPECT_TRUE(rc::check([] {
    const Generated generated = any_message();
    Message message = accepted(envelope(generated.blocks, generated.body));
    for (const Version version : {Version::v1_1, Version::v1_2}) {
      message = accepted(sent(*convert(message.payload, version)));
      RC_ASSERT(message.payload.version == version);
      RC_ASSERT(body_of(message) == generated.body);
      RC_ASSERT(message.payload.head.view().ends_with(generated.passed_on));
    }
  }));
}

TEST(Splicing, RefusesADamagedMessageOrPassesOnAWellFormedOne) {
  EXPECT_TRUE(rc::check([] {
    const Generated generated = any_message();
    std::string xml = envelope(generated.blocks, generated.body);
    const std::size_t at = std::min(xml.find('<', below(xml.size())) + below(12), xml.size() - 1);
    xml.replace(at, below(3), one_of({"", "<", ">", "/", "'", "&", ":", "\xFF", {'\0'}}));
    const auto message = read_message({}, Bytes(xml), Role::request, {});
    const std::string out =
        sent(message ? message->payload : make_payload(Version::v1_2, message.error().fault, ""));
    RC_ASSERT(accepted(out).fault.has_value() == !message);
  }));
}

TEST(Escaping, MakesAnyBytesWellFormed) {
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    const std::string xml = "<a v=\"" + escaped(bytes) + "\">" + escaped(bytes) + "</a>";
    RC_ASSERT(xpath(xml, "/a/@v = /a") == "true");
  }));
}

}  // namespace
}  // namespace rmproxy::soap::fixture
