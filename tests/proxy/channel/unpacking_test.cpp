#include "proxy/channel/unpacking.h"
#include "proxy/soap/compression.h"
#include "tests/proxy/channel/fixture.h"

namespace rmproxy::channel {
namespace {

TEST(Unpacking, UndoesGzipAndKeepsTheBytesOfTheBody) {
  const std::string body = "<o  b='1' a=\"2\">&#65;<![CDATA[<]]></o>";
  const auto decoded = unpack({xml_type, {"Content-Encoding", "gzip"}},
                              soap::gzip({Bytes(envelope_of(body))}), soap::Role::request, {});
  ASSERT_TRUE(decoded);
  EXPECT_TRUE(has(decoded->message.payload.tail.view(), body));
}

TEST(Unpacking, TakesOutTheProxysHeadersAndLeavesTheOthers) {
  const core::Decoded decoded = decoded_from(envelope_of(
      "<o/>",
      "<a:Action>urn:submit</a:Action><own xmlns='urn:o'/><r:Sequence><r:Identifier>urn:s"
      "</r:Identifier><r:MessageNumber>7</r:MessageNumber></r:Sequence>"));
  EXPECT_EQ(decoded.content.sequence.value().number, 7U);
  EXPECT_TRUE(has(decoded.message.payload.head.view(), "<own xmlns='urn:o'/>"));
  EXPECT_FALSE(has(decoded.message.payload.head.view(), "urn:s"));
}

TEST(Unpacking, ABadSequenceHeaderIsRefusedWithWhatItTakesToTellItsSender) {
  const Bytes body(envelope_of(
      "<o/>",
      "<a:Action>urn:submit</a:Action><a:MessageID>urn:m</a:MessageID><r:Sequence><r:Identifier>"
      "urn:s</r:Identifier><r:MessageNumber>x</r:MessageNumber></r:Sequence>"));
  const auto decoded = unpack({xml_type}, body, soap::Role::request, {});
  ASSERT_FALSE(decoded);
  EXPECT_EQ(decoded.error().message_id, "urn:m");
  EXPECT_EQ(decoded.error().addressing, AddressingVersion::v2005_08);
}

TEST(Unpacking, AnAnswerThatIsNoSoapKeepsItsBody) {
  const Unpacked page = unpack(http::ReceivedResponse{502, {}, Bytes("<html>")}, {});
  EXPECT_FALSE(page.decoded);
  EXPECT_EQ(page.response.status, 502);
  EXPECT_EQ(page.response.body.view(), "<html>");
}

}  // namespace
}  // namespace rmproxy::channel
