#include "tests/proxy/net/support.h"

namespace rmproxy::net::test {
namespace {

const std::string pong = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\npong";

// Each test runs on one thread and on several, against a scripted target.
class Sending : public testing::TestWithParam<unsigned> {
 protected:
  // Returns the connection after one whole exchange.
  Wire answer_once(const std::string& response) {
    auto outcome = rig.send(post(target.url()));
    Wire wire = target.accept();
    wire.read_message();
    wire.send(response);
    EXPECT_EQ(body_of(outcome.get()), "pong");
    return wire;
  }

  http::Exchanged answer_and_close(const std::string& response) {
    auto outcome = rig.send(post(target.url()));
    Wire wire = target.accept();
    wire.read_message();
    wire.send(response);
    wire.close();
    return outcome.get();
  }

  // More than the sockets' buffers hold.
  http::Request huge_request() const {
    http::Request request = post(target.url());
    request.body = Chunks(40, Bytes(patterned(1 << 20)));
    return request;
  }

  Listener target;
  const std::string authority = "127.0.0.1:" + std::to_string(target.port());
  Rig rig{GetParam(), {.max_body_size = 1000}};
};
INSTANTIATE_TEST_SUITE_P(Threads, Sending, testing::Values(1, 3));

TEST_P(Sending, FramesTheRequestAndHandsBackTheResponse) {
  http::Request request = post(target.url() + "?a=b");
  request.headers = {
      {"A", "b"}, {"Host", "x"}, {"Transfer-Encoding", "chunked"}, {"C", "d\r\nE: f"}};
  auto outcome = rig.send(request);
  Wire wire = target.accept();
  EXPECT_EQ(wire.read_message(), "POST /in?a=b HTTP/1.1\r\nHost: " + authority +
                                     "\r\nA: b\r\nContent-Length: 4\r\n\r\nping");
  wire.send(
      "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 500 Oops\r\nG: h\r\nTransfer-Encoding: chunked\r\n\r\n"
      "4\r\npong\r\n0\r\n\r\n");
  const http::Exchanged response = outcome.get();
  ASSERT_EQ(body_of(response), "pong");
  EXPECT_EQ(response->status, 500);
  EXPECT_EQ(response->headers, (http::Headers{{"G", "h"}}));
}

TEST_P(Sending, ReadsAResponseThatEndsWithTheConnection) {
  EXPECT_EQ(body_of(answer_and_close("HTTP/1.0 200 OK\r\n\r\npong")), "pong");
  EXPECT_EQ(body_of(answer_and_close("HTTP/1.1 202 Accepted\r\n\r\n")), "");
}

TEST_P(Sending, ReusesTheConnectionAlsoAfterResponsesWithoutABody) {
  Wire wire = answer_once(pong);
  for (const auto& [method, response] :
       {std::pair{"HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"},
        std::pair{"GET", "HTTP/1.1 204 No Content\r\n\r\n"}}) {
    auto outcome = rig.send({.method = method, .url = post(target.url()).url});
    EXPECT_THAT(wire.read_head(), AllOf(StartsWith(method), Not(HasSubstr("Content-Length"))));
    wire.send(response);
    EXPECT_EQ(body_of(outcome.get()), "");
  }
}

TEST_P(Sending, LeavesAConnectionThatTheTargetClosedWhileIdle) {
  answer_once(pong).close();
  answer_once(pong).reset();
  answer_once(pong);
}

TEST_P(Sending, LeavesAConnectionThatTheTargetSpokeOnWhileIdle) {
  Wire talkative = answer_once(pong);
  talkative.send("HTTP/1.1 408 Timeout\r\n\r\n");
  Wire overlong = answer_once(pong + "more");
  EXPECT_TRUE(talkative.is_closed_by_peer());
  answer_once(pong);
  EXPECT_TRUE(overlong.is_closed_by_peer());
}

TEST_P(Sending, RetiresAnIdleConnectionSoonerIfTheTargetSaysSo) {
  Wire usual = answer_once(pong);
  auto outcome = rig.send(post(target.url()));
  Wire hasty = answer_once(
      "HTTP/1.1 200 OK\r\nKeep-Alive: timeout=1, max=9\r\nContent-Length: 4\r\n\r\npong");
  usual.read_message();
  usual.send(pong);
  EXPECT_TRUE(hasty.is_closed_by_peer());
  EXPECT_TRUE(usual.is_quiet_for(0ms));
  EXPECT_TRUE(usual.is_closed_by_peer());
}

TEST_P(Sending, NeverResendsWhenAKeptConnectionBreaks) {
  Wire wire = answer_once(pong);
  auto outcome = rig.send(post(target.url()));
  wire.read_message();
  wire.close();
  EXPECT_THAT(outcome.get(), FailsAs(FailureKind::unanswered, authority));
  EXPECT_TRUE(target.is_quiet_for(50ms));
}

TEST_P(Sending, AnUnreadableResponseLeavesTheRequestUnanswered) {
  EXPECT_THAT(answer_and_close("220 mail\r\n\r\n"),
              FailsAs(FailureKind::unanswered, "not valid HTTP"));
  EXPECT_THAT(answer_and_close(pong.substr(0, pong.size() - 1)),
              FailsAs(FailureKind::unanswered, "closed"));
  EXPECT_THAT(answer_and_close("HTTP/1.1 200 OK\r\nContent-Length: 1001\r\n\r\n"),
              FailsAs(FailureKind::unanswered, "limits.max_message_size"));
}

TEST_P(Sending, SilenceIsATimeoutOnlyOnceTheRequestIsWritten) {
  http::Request written = post(target.url());
  http::Request unwritten = huge_request();
  written.timeout = unwritten.timeout = 300ms;
  EXPECT_THAT(rig.exchange(written), FailsAs(FailureKind::timed_out, "300 ms"));
  EXPECT_THAT(rig.exchange(unwritten), FailsAs(FailureKind::not_sent, "300 ms"));
}

TEST_P(Sending, ABreakWhileWritingMeansNotSent) {
  auto outcome = rig.send(huge_request());
  target.accept().read_head();
  EXPECT_THAT(outcome.get(), FailsAs(FailureKind::not_sent, authority));
}

TEST_P(Sending, AnEarlyRefusalIsTheResponseWhetherOrNotTheTargetStays) {
  for (const bool stays : {true, false}) {
    auto outcome = rig.send(huge_request());
    Wire wire = target.accept();
    wire.read_head();
    wire.send("HTTP/1.1 413 Too Large\r\n" + std::string(stays ? "Content-Length: 2\r\n" : "") +
              "\r\nno");
    if (!stays) wire.reset();
    EXPECT_EQ(body_of(outcome.get()), "no");
  }
}

TEST_P(Sending, AnEarlySuccessCountsOnlyIfTheWholeRequestFollows) {
  auto outcome = rig.send(huge_request());
  Wire wire = target.accept();
  wire.send(pong);
  EXPECT_GT(wire.read_message().size(), 40U << 20);
  EXPECT_EQ(body_of(outcome.get()), "pong");

  outcome = rig.send(huge_request());
  wire.read_head();
  wire.send(pong);
  wire.reset();
  EXPECT_THAT(outcome.get(), FailsAs(FailureKind::unanswered, authority));
}

TEST_P(Sending, GivesAnOutboundProxyTheWholeUrl) {
  http::Request request = post("http://localhost:1/a?b");
  request.transport = std::make_shared<http::Transport>(
      http::Transport{.proxy = post(target.url()).url, .proxy_authorization = "Basic YTpi"});
  auto outcome = rig.send(request);
  Wire wire = target.accept();
  EXPECT_THAT(wire.read_message(),
              StartsWith("POST http://localhost:1/a?b HTTP/1.1\r\nHost: localhost:1\r\n"
                         "Proxy-Authorization: Basic YTpi\r\n"));
  wire.send(pong);
  EXPECT_EQ(body_of(outcome.get()), "pong");
}

TEST(Client, ARefusedConnectionMeansNotSentAndIsReportedLater) {
  const std::string url = Listener().url();
  Loop loop;
  Client client(loop, {});
  bool has_returned = false;
  loop.post([&] {
    client.send(post(url), [&](const http::Exchanged& outcome) {
      EXPECT_TRUE(has_returned);
      EXPECT_THAT(outcome, FailsAs(FailureKind::not_sent,
                                   post(url).url->authority + ": Connection refused"));
      loop.stop();
    });
    has_returned = true;
  });
  loop.run();
}

TEST(Client, FindsATargetByName) {
  Rig rig;
  EXPECT_EQ(body_of(fetch(post(url_of(rig.serve({}, echo), "http://localhost")))), "ping");
  // A name with an empty label fails without a question to any name server.
  EXPECT_THAT(fetch(post("http://a..b/")), FailsAs(FailureKind::not_sent, "not resolved"));
}

}  // namespace
}  // namespace rmproxy::net::test
