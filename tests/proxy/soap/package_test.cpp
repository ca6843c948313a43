// What may lie around an envelope: character encodings, compression and MIME.

#include <zlib.h>

#include "proxy/soap/compression.h"
#include "proxy/soap/package.h"
#include "tests/proxy/soap/fixture.h"

namespace rmproxy::soap::fixture {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

const std::string accented = envelope("<a:To>urn:é</a:To>", "<x:Name>Zoë</x:Name>");
const std::string accented_payload = envelope("", "<x:Name>Zoë</x:Name>");
const std::string in_latin1 = replaced(replaced(accented, "é", "\xE9"), "ë", "\xEB");

std::string declaring(const std::string& encoding) {
  return "<?xml version=\"1.0\" encoding=\"" + encoding + "\"?>\r\n";
}

std::string in_utf16(const std::string& latin1, bool big_endian) {
  std::string wide;
  for (const char c : latin1) wide += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return wide;
}

TEST(Encodings, AllGiveTheSameUtf8) {
  for (const auto& [charset, bytes] : http::Headers{
           {"", declaring("ISO-8859-1") + in_latin1},
           {"", declaring("windows-1252") + in_latin1},
           {"iso-8859-1", in_latin1},
           {"utf-16", "\xFF\xFE" + in_utf16(in_latin1, false)},
           {"utf-8", "\xFE\xFF" + in_utf16(declaring("UTF-16") + in_latin1, true)},
           {"", in_utf16(declaring("UTF-16") + in_latin1, true)},
           {"utf-16le", in_utf16(in_latin1, false)},
           {"utf-8", declaring("utf-16") + accented},  // As a .NET StringWriter labels it.
           {"iso-8859-1", "\xEF\xBB\xBF" + accented}}) {
    const Message message = accepted(bytes, {{"Content-Type", "text/xml; charset=" + charset}});
    EXPECT_EQ(message.addressing.to, "urn:é") << charset;
    EXPECT_EQ(sent(message.payload), accented_payload) << charset;
  }
}

TEST(Encodings, HoldForALongMessage) {
  const Message message =
      accepted(declaring("windows-1252") + envelope("", std::string(200'000, '\x80')));
  EXPECT_TRUE(body_of(message) == repeated("€", 200'000));
}

TEST(Encodings, ThatAreUnknownWrongOrTooLargeAreNamed) {
  const Fault unknown = refused(declaring("klingon") + accented).fault;
  EXPECT_THAT(unknown.reason, HasSubstr("klingon"));
  EXPECT_EQ(unknown.http_status, 415);
  EXPECT_THAT(refused(declaring("US-ASCII") + in_latin1).fault.reason, HasSubstr("US-ASCII"));
  EXPECT_THAT(refused("\xFF\xFE" + in_utf16(in_latin1, false) + "x").fault.reason,
              HasSubstr("UTF-16LE"));
  EXPECT_THAT(refused(in_latin1, {{"Content-Type", "text/xml; charset=latin1"}}, {in_latin1.size()})
                  .fault.reason,
              HasSubstr("limits.max_message_size"));
}

std::string gzipped(const std::string& text) { return std::string(gzip({Bytes(text)}).view()); }

TEST(Compression, EveryCodingGivesTheSameMessage) {
  std::string zlib(1000, '\0');
  uLongf size = zlib.size();
  ASSERT_EQ(
      compress(reinterpret_cast<Bytef*>(zlib.data()), &size, xml_text(accented), accented.size()),
      Z_OK);
  zlib.resize(size);

  for (const auto& [coding, bytes] :
       http::Headers{{"identity", accented},
                     {"GZIP", gzipped(accented)},
                     {"gzip", gzipped(accented.substr(0, 50)) + gzipped(accented.substr(50))},
                     {"deflate", zlib},
                     {"deflate", zlib.substr(2, zlib.size() - 6)}}) {
    EXPECT_EQ(sent(accepted(bytes, {{"Content-Encoding", coding}}).payload), accented_payload);
  }
}

TEST(Compression, GzipJoinsChunksOfAnySize) {
  std::string noise;
  for (unsigned n = 1; noise.size() < 300'000; n = n * 1'664'525 + 1'013'904'223) {
    noise += static_cast<char>(n >> 24);
  }
  const Bytes packed = gzip({Bytes(noise), Bytes(), Bytes(accented)});
  const auto unpacked = decompress(packed, "gzip", 1 << 20);

  EXPECT_TRUE(packed.view().starts_with("\x1F\x8B"));
  ASSERT_TRUE(unpacked);
  EXPECT_TRUE(unpacked->view() == noise + accented);
}

TEST(Compression, BombsDamageAndUnknownCodingsAreNamed) {
  const http::Headers headers{{"Content-Encoding", "gzip"}};
  EXPECT_THAT(refused(gzipped(std::string(1 << 20, ' ')), headers, {100'000}).fault.reason,
              HasSubstr("limits.max_message_size"));
  EXPECT_THAT(refused(gzipped(accented).substr(0, 60), headers).fault.reason,
              HasSubstr("cut short"));
  EXPECT_THAT(refused(accented, headers).fault.reason, HasSubstr("Content-Encoding"));
  EXPECT_EQ(refused(accented, {{"Content-Encoding", "br"}}).fault.http_status, 415);
}

const http::Headers mtom{
    {"Content-Type",
     "Multipart/Related; boundary=\"b:1\"; type=\"application/xop+xml\"; start=\"<root>\"; "
     "start-info=\"application/soap+xml; action=\\\"urn:do\\\"\""}};
const std::string attachment =
    "--b:1\r\nContent-ID: <file>\r\n\r\n" + std::string("\0\xFF\r\n--b:12\r\n", 12) + "\r\n";
const std::string closing = "--b:1--\r\n";

std::string root_part(const std::string& content, const std::string& more_headers = "",
                      const std::string& charset = "UTF-8") {
  return "--b:1\r\nContent-Type: application/xop+xml;\r\n\tcharset=" + charset +
         "; type=\"application/soap+xml\"\r\nContent-ID: <root>\r\n" + more_headers + "\r\n" +
         content + "\r\n";
}

const std::string clean_root_headers =
    "--b:1\r\nContent-Type: application/xop+xml; charset=utf-8; type=\"application/soap+xml\"\r\n"
    "Content-Transfer-Encoding: binary\r\nContent-ID: <root>\r\n\r\n";

TEST(Attachments, StayInPlaceWhileTheRootIsEdited) {
  const Bytes input("preamble\r\n" + root_part(accented, "Content-Length: 9\r\n") + attachment +
                    closing);
  const auto message = read_message(mtom, input, Role::request, {});
  ASSERT_TRUE(message);
  EXPECT_EQ(message->action, "urn:do");
  EXPECT_EQ(message->payload.tail.view().end(), input.view().end());
  EXPECT_EQ(body_of(*message), "<x:Name>Zoë</x:Name>");
  EXPECT_EQ(envelope_of(message->payload), accented_payload);

  http::Request request;
  fill(request, message->payload, "<x:New/>", "urn:other");
  EXPECT_EQ(join(request.body), clean_root_headers + envelope("<x:New/>", "<x:Name>Zoë</x:Name>") +
                                    "\r\n" + attachment + closing);
  EXPECT_EQ(http::find(request.headers, "Content-Type"),
            "multipart/related; type=\"application/xop+xml\"; boundary=\"b:1\"; start=\"<root>\"; "
            "start-info=\"application/soap+xml\"; action=\"urn:other\"");
  EXPECT_EQ(http::find(request.headers, "MIME-Version"), "1.0");
}

TEST(Attachments, GiveTheSameResultHoweverTheRootIsSent) {
  const std::string printable =
      replaced(replaced(replaced(accented, "=", "=3D"), "é", "=C3=\r\n=A9"), "ë", "=c3=ab");
  const std::string expected =
      clean_root_headers + accented_payload + "\r\n" + attachment + closing;
  for (const std::string& parts :
       {attachment + root_part(accented), root_part(in_latin1, "", "iso-8859-1") + attachment,
        root_part("\xFF\xFE" + in_utf16(in_latin1, false), "", "utf-16") + attachment,
        root_part(printable, "Content-Transfer-Encoding: Quoted-Printable\r\n") + attachment}) {
    EXPECT_EQ(sent(accepted(parts + closing, mtom).payload), expected);
  }
}

TEST(Attachments, MayFollowARootInBase64) {
  const std::string base64 =
      "PEVudmVsb3BlIHhtbG5zPSJodHRwOi8vd3d3LnczLm9yZy8yMDAzLzA1L3NvYXAtZW52ZWxvcGUi\r\nPjxCb2R5PjE8"
      "L0JvZHk+PC9FbnZlbG9wZT4=";
  EXPECT_EQ(
      body_of(accepted(
          root_part(base64, "Content-Transfer-Encoding: base64\r\n") + attachment + closing, mtom)),
      "1");
}

TEST(Attachments, OfPlainSoapNeedNoStartAndNoCarriageReturns) {
  const std::string rest = "\n--b\nContent-ID: <f>\n\nfile\n--b--";
  const Message message =
      accepted("--b\nContent-Type: text/xml\n\n" + envelope("<a:To/>", order, soap11) + rest,
               {{"Content-Type", "multipart/related; boundary=b"}});
  EXPECT_EQ(message.payload.multipart_type, "multipart/related; type=\"text/xml\"; boundary=\"b\"");
  EXPECT_THAT(sent(message.payload), EndsWith("\r\n\r\n" + envelope("", order, soap11) + rest));
}

TEST(Attachments, SurviveAChangeOfSoapVersion) {
  const auto converted =
      convert(accepted(root_part(accented) + attachment + closing, mtom).payload, Version::v1_1);
  ASSERT_TRUE(converted);
  const std::string out = sent(*converted);

  EXPECT_THAT(converted->multipart_type, HasSubstr("start-info=\"text/xml\""));
  EXPECT_THAT(out, AllOf(EndsWith("\r\n" + attachment + closing), Not(HasSubstr("soap+xml"))));
  EXPECT_EQ(accepted(out, {{"Content-Type", converted->multipart_type}}).payload.version,
            Version::v1_1);
}

TEST(Attachments, AreNotNeededByABareEnvelopeThatIsOnlyLabelledMultipart) {
  const Message message = accepted(envelope("", order), mtom);
  EXPECT_EQ(message.payload.multipart_type, "");
  EXPECT_EQ(sent(message.payload), envelope("", order));
}

TEST(Attachments, AreNotNeededToSendAMessageAsMtom) {
  const std::string xml = envelope("", "<a>\r\n--rmproxy--\r\n</a>");
  const Payload wrapped = as_mtom(accepted(xml).payload);
  EXPECT_THAT(wrapped.multipart_type, HasSubstr("type=\"application/xop+xml\""));
  const Message read = accepted(sent(wrapped), {{"Content-Type", wrapped.multipart_type}});
  EXPECT_EQ(envelope_of(read.payload), xml);
  EXPECT_EQ(sent(as_mtom(wrapped)), sent(wrapped));
}

TEST(Attachments, ThatAreBrokenAreNamed) {
  for (const auto& [body, cause] : http::Headers{
           {envelope("", "<Include href='cid:lost'/>"), "starts no line"},
           {root_part(accented) + attachment, "no closing boundary"},
           {attachment + closing, "'<root>'"},
           {root_part("!!!!", "Content-Transfer-Encoding: base64\r\n") + closing, "base64"},
           {root_part(accented, "Content-Transfer-Encoding: quoted-printable\r\n") + closing,
            "quoted-printable"},
           {root_part(accented, "Content-Transfer-Encoding: uuencode\r\n") + closing, "uuencode"},
           {root_part("<a>=0A--b:1--</a>", "Content-Transfer-Encoding: quoted-printable\r\n") +
                closing,
            "holds the MIME boundary"}}) {
    const Unreadable problem = refused(body, mtom);
    EXPECT_THAT(problem.fault.reason, HasSubstr(cause));
    EXPECT_EQ(problem.version, Version::v1_2);
  }
  EXPECT_THAT(refused(accented, {{"Content-Type", "multipart/related"}}).fault.reason,
              HasSubstr("no boundary"));
  EXPECT_EQ(
      refused(accented, {{"Content-Type", "multipart/form-data; boundary=b"}}).fault.http_status,
      415);
}

}  // namespace
}  // namespace rmproxy::soap::fixture
