#include "proxy/net/reader.h"

#include <gmock/gmock.h>

namespace rmproxy::net {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Transcript = std::vector<std::string>;

constexpr SizeLimits limits{.header = 256, .body = 20};

// A line for each message, or for the refusal that ends them.
Transcript read_all(std::unique_ptr<Reader> reader, const std::vector<std::string_view>& pieces) {
  Transcript transcript;
  for (const std::string_view piece : pieces) {
    reader->consume(piece);
    while (reader->state() == Reader::State::complete) {
      const Incoming& message = reader->message();
      std::string line = message.status == 0 ? message.target : std::to_string(message.status);
      for (const auto& [name, value] : message.headers) line += " " + name + "=" + value;
      transcript.push_back(line + " [" + std::string(message.body.view()) + "]");
      reader->restart(false);
    }
  }
  if (reader->state() == Reader::State::refused) {
    transcript.push_back(std::to_string(reader->refusal().status) + " " + reader->refusal().cause);
  }
  return transcript;
}

// Also checks that the outcome is the same wherever the bytes are split.
Transcript read(std::string_view bytes,
                decltype(&Reader::for_requests) make = Reader::for_requests) {
  Transcript whole = read_all(make(limits), {bytes});
  std::vector<std::string_view> singly;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    singly.push_back(bytes.substr(at, 1));
    EXPECT_EQ(read_all(make(limits), {bytes.substr(0, at), bytes.substr(at)}), whole) << at;
  }
  EXPECT_EQ(read_all(make(limits), singly), whole);
  return whole;
}

const std::string start = "POST / HTTP/1.1\r\n";
const std::string chunked = start + "Transfer-Encoding: Chunked\r\n\r\n";

TEST(Reader, SeparatesPipelinedRequestsEvenWithALineBreakBetween) {
  EXPECT_THAT(read(start + "Content-Length: 2\r\n\r\nab\r\nGET /b?c HTTP/1.0\r\nA: b\r\n\r\n"),
              ElementsAre("/ [ab]", "/b?c A=b []"));
}

TEST(Reader, JoinsChunksAndIgnoresTrailers) {
  EXPECT_THAT(read(chunked + "2;x=y\r\nab\r\nA\r\n0123456789\r\n0\r\nAuthorization: z\r\n\r\n" +
                   chunked + "0\r\n\r\n"),
              ElementsAre("/ [ab0123456789]", "/ []"));
}

TEST(Reader, KeepsOnlyEndToEndHeaders) {
  EXPECT_THAT(read(start + "Host: h\r\nX-Hop: 1\r\nConnection: x-hop, close\r\nTE: trailers\r\n"
                           "Cookie: a\r\nCookie: b\r\nContent-Length: 0\r\n\r\n"),
              ElementsAre("/ Host=h Cookie=a Cookie=b []"));
}

TEST(Reader, TakesThePathAndHostFromAnAbsoluteTarget) {
  EXPECT_THAT(read("GET http://a:81/b?c HTTP/1.1\r\nHost: other\r\n\r\n"),
              ElementsAre("/b?c Host=a:81 []"));
}

TEST(Reader, RefusesAmbiguousFraming) {
  for (const char* fields :
       {"Content-Length: 1\r\nContent-Length: 2", "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 1",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: gzip, chunked", "Transfer-Encoding: identity", "Content-Length: -1",
        "Content-Length: 99999999999999999999"}) {
    EXPECT_THAT(read(start + fields + "\r\n\r\n0\r\n\r\n"), ElementsAre(HasSubstr("ambiguous")));
  }
  EXPECT_THAT(read("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
              ElementsAre(HasSubstr("ambiguous")));
}

TEST(Reader, RefusesWhatIsNotHttp) {
  for (const std::string& bytes :
       {start + "Content-Length : 1\r\n\r\n", start + "A: b\nC: d\r\n\r\n",
        start + "Host: a\r\nHost: b\r\n\r\n", chunked + "x\r\n\r\n",
        chunked + "1\r\nabc\r\n0\r\n\r\n", std::string("<Envelope/>\r\n\r\n")}) {
    EXPECT_THAT(read(bytes), ElementsAre(testing::StartsWith("400")));
  }
}

TEST(Reader, TakesAHeadUpToTheLimitExactly) {
  const auto head_of = [](std::size_t size) {
    return start + "A: " + std::string(size - start.size() - 7, 'x') + "\r\n\r\n";
  };
  EXPECT_THAT(read(head_of(limits.header)), ElementsAre(HasSubstr("A=x")));
  EXPECT_THAT(read(head_of(limits.header + 1)),
              ElementsAre(HasSubstr("limits.max_http_header_size")));
}

TEST(Reader, TakesABodyUpToTheLimitExactly) {
  const std::string ten = "A\r\n0123456789\r\n";
  const auto too_large = ElementsAre(HasSubstr("limits.max_message_size"));
  EXPECT_THAT(read(chunked + ten + ten + "0\r\n\r\n"), ElementsAre("/ [01234567890123456789]"));
  EXPECT_THAT(read(chunked + ten + ten + "1\r\n"), too_large);
  EXPECT_THAT(read(start + "Content-Length: 21\r\n\r\n"), too_large);
}

TEST(Reader, BoundsTrailersAndTheNumberOfFields) {
  const auto too_large = ElementsAre(HasSubstr("limits.max_http_header_size"));
  EXPECT_THAT(read(chunked + "0\r\nA: " + std::string(300, 'x')), too_large);
  std::string many = start;
  for (int i = 0; i < 1000; ++i) many += "A:\r\n";
  EXPECT_THAT(read_all(Reader::for_requests({64 << 10, 0}), {many}), too_large);
}

TEST(Reader, PassesOverInterimResponses) {
  EXPECT_THAT(read("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: a\r\n\r\n"
                   "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\nxHTTP/1.1 204 \r\n\r\n",
                   Reader::for_responses),
              ElementsAre("200 [x]", "204 []"));
}

TEST(Reader, SetsLittleAsideForALengthThatIsOnlyAnnounced) {
  const auto reader = Reader::for_requests({1000, 64 << 20});
  reader->consume(start + "Content-Length: 60000000\r\n\r\n");
  EXPECT_THAT(reader->space({}).size(), testing::AllOf(testing::Gt(0), testing::Le(256 << 10)));
}

}  // namespace
}  // namespace rmproxy::net
