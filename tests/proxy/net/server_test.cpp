#include <sys/resource.h>
#include <sys/socket.h>

#include "tests/proxy/net/support.h"

namespace rmproxy::net::test {
namespace {

// Each test runs on one thread and on several.
class Serving : public testing::TestWithParam<unsigned> {
 protected:
  Wire call(const Server& server, const std::string& bytes) {
    Wire wire = Wire::to(server.port());
    EXPECT_TRUE(wire.send(bytes));
    return wire;
  }

  Desk desk;
  Rig rig{GetParam()};
};
INSTANTIATE_TEST_SUITE_P(Threads, Serving, testing::Values(1, 3));

TEST_P(Serving, HandsOverTheRequestAndFramesTheResponse) {
  Wire wire = call(rig.serve({}, desk.handler()), raw_post("ping", "SOAPAction: \"a\"\r\n"));
  const auto [request, responder] = desk.next();
  EXPECT_EQ(request.method, "POST");
  EXPECT_EQ(request.target, "/in");
  EXPECT_EQ(request.headers, (http::Headers{{"Host", "a"}, {"SOAPAction", "\"a\""}}));
  EXPECT_EQ(request.body.view(), "ping");
  EXPECT_EQ(request.peer_address, "127.0.0.1");
  EXPECT_FALSE(request.tls);

  responder->respond({500, {{"A", "b"}, {"content-length", "9"}}, {Bytes("po"), {}, Bytes("ng")}});
  EXPECT_EQ(wire.read_message(),
            "HTTP/1.1 500 Internal Server Error\r\nA: b\r\nContent-Length: 4\r\n\r\npong");
}

TEST_P(Serving, AnswersPipelinedRequestsInOrder) {
  std::string requests;
  for (int i = 0; i < 500; ++i) requests += raw_post(std::to_string(i));
  Wire wire = call(rig.serve({}, echo), requests);
  for (int i = 0; i < 500; ++i)
    ASSERT_THAT(wire.read_message(), EndsWith("\n" + std::to_string(i)));
}

TEST_P(Serving, KeepsAnHttp10CallerOnlyIfItAsks) {
  Wire wire = call(rig.serve({}, echo), "GET / HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n");
  EXPECT_THAT(wire.read_message(), HasSubstr("Connection: keep-alive"));
  wire.send("GET / HTTP/1.0\r\n\r\n");
  EXPECT_THAT(wire.read_message(), HasSubstr("Connection: close"));
  EXPECT_TRUE(wire.is_closed_by_peer());
}

TEST_P(Serving, SendsNoBodyOrTypeWhereNoneBelongs) {
  const Server& server = rig.serve({}, desk.handler());
  Wire wire = call(server, "HEAD / HTTP/1.1\r\n\r\n" + raw_post("") + raw_post(""));
  desk.next().responder->respond(text_response("abc"));
  desk.next().responder->respond({204, {}, {Bytes("abc")}});
  desk.next().responder->respond({202, {{"Content-Type", "text/xml"}}});
  EXPECT_EQ(wire.read_head(), "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n");
  EXPECT_EQ(wire.read_head(), "HTTP/1.1 204 No Content\r\n\r\n");
  EXPECT_EQ(wire.read_head(), "HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n");
}

TEST_P(Serving, NeverWritesAHeaderThatCouldBreakItsLine) {
  Wire wire = call(rig.serve({}, desk.handler()), raw_post(""));
  desk.next().responder->respond(
      {200, {{"A", "b\r\nC: d"}, {"E\nF", "g"}, {"H", std::string("i\0", 2)}, {"J", "é"}}});
  EXPECT_EQ(wire.read_head(), "HTTP/1.1 200 OK\r\nJ: é\r\nContent-Length: 0\r\n\r\n");
}

TEST_P(Serving, InvitesAnExpectedBodyUnlessItIsTooLarge) {
  const std::string head = "POST / HTTP/1.1\r\nExpect: 100-Continue\r\nContent-Length: ";
  Wire wire = call(rig.serve({.max_body_size = 4}, echo), head + "4\r\n\r\n");
  EXPECT_EQ(wire.read_head(), "HTTP/1.1 100 Continue\r\n\r\n");
  wire.send("ping");
  EXPECT_THAT(wire.read_message(), EndsWith("ping"));
  wire.send(head + "5\r\n\r\n");
  EXPECT_THAT(wire.read_message(), StartsWith("HTTP/1.1 413"));
}

TEST_P(Serving, CarriesLargeBodiesWithALengthOrInChunks) {
  const std::string body = patterned(0x900000);
  Wire wire = call(rig.serve({}, echo), raw_post(body));
  EXPECT_TRUE(wire.read_message().ends_with(body));
  wire.send("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n900000\r\n" + body +
            "\r\n1\r\n!\r\n0\r\n\r\n");
  EXPECT_TRUE(wire.read_message().ends_with(body + "!"));
}

TEST_P(Serving, ARefusalReachesACallerThatReadsOnlyAfterSendingEverything) {
  const Server& server = rig.serve({.max_header_size = 1000, .max_body_size = 1000}, echo);
  const std::string plenty(20 << 20, 'x');
  EXPECT_THAT(call(server, raw_post(plenty)).read_to_end(),
              AllOf(StartsWith("HTTP/1.1 413"), HasSubstr("limits.max_message_size")));
  EXPECT_THAT(call(server, raw_post("", "A: " + plenty + "\r\n")).read_to_end(),
              AllOf(StartsWith("HTTP/1.1 431"), HasSubstr("limits.max_http_header_size")));
}

TEST_P(Serving, ItsOwnerWordsARefusalKnowingTheHeaders) {
  const auto word = [](int status, const std::string&, const http::Headers& headers) {
    return http::Response{status, {}, {Bytes(std::string(http::find(headers, "Content-Type")))}};
  };
  const Server& server = rig.serve({.max_body_size = 1, .refuse = word}, echo);
  EXPECT_THAT(call(server, raw_post("ping", "Content-Type: text/xml\r\n")).read_to_end(),
              AllOf(StartsWith("HTTP/1.1 413"), EndsWith("\ntext/xml")));
}

TEST_P(Serving, AnswersWith500WhenTheHandlerFails) {
  const Server& server = rig.serve({}, [](auto, auto) { throw std::runtime_error("broken"); });
  EXPECT_THAT(call(server, raw_post("")).read_message(), StartsWith("HTTP/1.1 500"));
}

TEST_P(Serving, ReportsAHangUpBeforeOrAfterItIsAskedFor) {
  const Server& server = rig.serve({}, desk.handler());
  std::atomic<int> hangups = 0;
  Wire first = call(server, raw_post(""));
  const auto asked_before = desk.next().responder;
  asked_before->on_hangup([&] { ++hangups; });
  first.close();
  EXPECT_TRUE(eventually([&] { return hangups == 1; }));
  asked_before->respond({});

  Wire second = call(server, raw_post(""));
  const auto asked_after = desk.next().responder;
  second.reset();
  EXPECT_TRUE(eventually([&] { return server.connections() == 0; }));
  asked_after->on_hangup([&] { ++hangups; });
  EXPECT_TRUE(eventually([&] { return hangups == 2; }));
}

TEST_P(Serving, TakesNeitherTheNextRequestNorALaterCloseForAHangUp) {
  const Server& server = rig.serve({}, desk.handler());
  Wire wire = call(server, raw_post("a"));
  const auto responder = desk.next().responder;
  responder->on_hangup([] { ADD_FAILURE(); });
  wire.send(raw_post("b"));
  EXPECT_TRUE(wire.is_quiet_for(30ms));
  responder->respond({});
  EXPECT_EQ(desk.next().request.body.view(), "b");
  wire.close();
  EXPECT_TRUE(eventually([&] { return server.connections() == 0; }));
}

TEST_P(Serving, StillAnswersACallerThatClosedItsSendingSide) {
  Wire wire = call(rig.serve({.request_timeout = 200ms}, desk.handler()), raw_post(""));
  ::shutdown(wire.descriptor(), SHUT_WR);
  const auto responder = desk.next().responder;
  responder->on_hangup([] { ADD_FAILURE(); });
  std::this_thread::sleep_for(300ms);
  responder->respond(text_response("pong"));
  EXPECT_THAT(wire.read_to_end(),
              testing::AllOf(StartsWith("HTTP/1.1 200 OK\r\n"), EndsWith("pong")));
}

TEST_P(Serving, ReportsAHangUpThatFollowsAHalfClose) {
  std::atomic<bool> hung_up = false;
  Wire wire = call(rig.serve({}, desk.handler()), raw_post(""));
  ::shutdown(wire.descriptor(), SHUT_WR);
  const auto responder = desk.next().responder;
  responder->on_hangup([&] { hung_up = true; });
  EXPECT_EQ(wire.read_some(), "H");
  wire.close();
  EXPECT_TRUE(eventually([&] { return hung_up.load(); }));
}

TEST_P(Serving, TimesOutIdleAndTricklingCallersButNotAHandler) {
  const Server& server =
      rig.serve({.idle_timeout = 400ms, .request_timeout = 400ms}, desk.handler());
  Wire waiting = call(server, raw_post(""));
  const auto responder = desk.next().responder;
  Wire silent = Wire::to(server.port());
  Wire slow_head = call(server, "POST / HTTP/1.1\r\nA: ");
  Wire slow_body = call(server, "POST / HTTP/1.1\r\nContent-Length: 1000\r\n\r\n");
  int drops = 0;
  for (; drops < 100 && (slow_head.is_quiet_for(30ms) || slow_body.is_quiet_for(30ms)); ++drops) {
    slow_head.send("x");
    slow_body.send("x");
  }
  EXPECT_LT(drops, 100);
  EXPECT_THAT(slow_head.read_message(), StartsWith("HTTP/1.1 408"));
  EXPECT_THAT(slow_body.read_message(), StartsWith("HTTP/1.1 408"));
  EXPECT_TRUE(silent.is_closed_by_peer());
  responder->respond({});
  EXPECT_THAT(waiting.read_message(), StartsWith("HTTP/1.1 200"));
  EXPECT_TRUE(waiting.is_closed_by_peer());
}

TEST_P(Serving, ASteadyBodyMayTakeLongerThanTheTimeout) {
  Wire wire = call(rig.serve({.request_timeout = 500ms}, echo),
                   "POST / HTTP/1.1\r\nContent-Length: 15000\r\n\r\n");
  for (int i = 0; i < 15 && wire.is_quiet_for(50ms); ++i) wire.send(std::string(1000, 'x'));
  EXPECT_THAT(wire.read_message(), StartsWith("HTTP/1.1 200"));
}

TEST_P(Serving, DropsACallerThatDoesNotRead) {
  const Server& server = rig.serve({.request_timeout = 200ms}, desk.handler());
  const Wire wire = call(server, raw_post(""));
  desk.next().responder->respond({.body = Chunks(100, Bytes(patterned(1 << 20)))});
  EXPECT_TRUE(eventually([&] { return server.connections() == 0; }));
}

TEST_P(Serving, AtTheLimitTheLongestIdleConnectionMakesRoom) {
  const Server& server = rig.serve({.max_connections = 3}, desk.handler());
  Wire busy = call(server, raw_post(""));
  const auto responder = desk.next().responder;
  const auto served_once = [&] {
    Wire wire = call(server, raw_post(""));
    desk.next().responder->respond({});
    EXPECT_THAT(wire.read_message(), StartsWith("HTTP/1.1 200"));
    EXPECT_TRUE(wire.is_quiet_for(20ms));
    return wire;
  };
  Wire older = served_once();
  Wire newer = served_once();
  const Wire newcomer = served_once();
  EXPECT_TRUE(older.is_closed_by_peer());
  EXPECT_TRUE(newer.is_quiet_for(0ms));
  EXPECT_TRUE(busy.is_quiet_for(0ms));
  EXPECT_EQ(server.connections(), 3U);
}

TEST_P(Serving, NamesTheLimitWhenEveryConnectionIsBusy) {
  const Server& server = rig.serve({.max_connections = 1}, desk.handler());
  Wire slow = call(server, "POST / HT");
  EXPECT_TRUE(slow.is_quiet_for(20ms));
  const Wire busy = call(server, raw_post(""));
  const auto responder = desk.next().responder;
  const auto refusal = AllOf(StartsWith("HTTP/1.1 503"), HasSubstr("limits.max_connections"));
  EXPECT_THAT(slow.read_to_end(), refusal);
  EXPECT_THAT(call(server, raw_post("")).read_to_end(), refusal);
  EXPECT_THAT(Wire::to(server.port()).read_to_end(), refusal);
}

TEST_P(Serving, MakesRoomWhenDescriptorsRunOut) {
  const Server& server = rig.serve({}, echo);
  Wire idle = call(server, raw_post("a"));
  EXPECT_THAT(idle.read_message(), EndsWith("a"));

  rlimit usual{};
  ::getrlimit(RLIMIT_NOFILE, &usual);
  const int lowest_free = Wire(::dup(idle.descriptor())).descriptor();
  const rlimit one_left{static_cast<rlim_t>(lowest_free) + 1, usual.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &one_left), 0);
  const std::string response = call(server, raw_post("b")).read_message();
  ::setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_THAT(response, EndsWith("b"));
  EXPECT_TRUE(idle.is_closed_by_peer());
}

TEST_P(Serving, LargeRequestsThatExceedTheMemoryBudgetTogetherAllArrive) {
  const Server& server = rig.serve({.max_body_size = 4 << 20, .max_receiving_size = 2 << 20}, echo);
  const std::string body = patterned(4 << 20);
  std::vector<std::future<http::Exchanged>> outcomes;
  outcomes.reserve(12);
  for (int i = 0; i < 12; ++i) outcomes.push_back(rig.send(post(url_of(server), body)));
  for (auto& outcome : outcomes) EXPECT_TRUE(body_of(outcome.get()) == body);
}

TEST_P(Serving, WithTheMemoryBudgetSpentLargeRequestsWaitAndSmallOnesPass) {
  const Server& server = rig.serve({.max_receiving_size = 100'000}, echo);
  const std::string large = raw_post(patterned(100'000));
  Wire hog = call(server, large.substr(0, 60'000));
  EXPECT_TRUE(hog.is_quiet_for(100ms));
  hog.send(large.substr(60'000, 30'000));
  EXPECT_TRUE(hog.is_quiet_for(100ms));

  Wire waiting = call(server, large);
  EXPECT_THAT(call(server, raw_post("small")).read_message(), EndsWith("small"));
  EXPECT_TRUE(waiting.is_quiet_for(100ms));
  hog.close();
  EXPECT_THAT(waiting.read_message(), StartsWith("HTTP/1.1 200"));
}

TEST_P(Serving, DrainingFinishesWhatHasBegunAndClosesTheRest) {
  Server& server = rig.serve({}, desk.handler());
  Wire idle = Wire::to(server.port());
  Wire busy = call(server, raw_post(""));
  const auto responder = desk.next().responder;
  std::atomic<bool> drained = false;
  rig.on_loop([&] { server.drain([&] { drained = true; }); });

  EXPECT_TRUE(idle.is_closed_by_peer());
  EXPECT_LT(Wire::to(server.port()).descriptor(), 0);
  EXPECT_FALSE(drained);
  responder->respond(text_response("last"));
  EXPECT_THAT(busy.read_to_end(), AllOf(HasSubstr("Connection: close"), EndsWith("last")));
  EXPECT_TRUE(eventually([&] { return drained.load(); }));
}

TEST(Listening, WorksOnIpv6) {
  Loop loop;
  if (!Server::listen(loop, {.listen = "[::1]:0"}, echo)) GTEST_SKIP() << "no IPv6 loopback here";
  Rig rig;
  const Server& server = rig.serve({.listen = "[::1]:0"}, [](auto request, auto responder) {
    responder->respond(text_response(request.peer_address));
  });
  EXPECT_EQ(body_of(fetch(post(url_of(server, "http://[::1]")))), "::1");
}

TEST(Listening, SaysWhyItCannot) {
  Loop loop;
  const Listener taken;
  const auto problem_of = [&](const std::string& address) {
    return Server::listen(loop, {.listen = address}, echo).error().message;
  };
  EXPECT_THAT(problem_of("127.0.0.1:" + std::to_string(taken.port())), HasSubstr("in use"));
  for (const char* address : {"8080", ":8080", "localhost", "::1:8080", "127.0.0.1:70000"}) {
    EXPECT_THAT(problem_of(address), HasSubstr("host:port"));
  }
}

TEST(Listening, CanResumeOnItsPortAtOnce) {
  std::string address;
  {
    Rig rig;
    const Server& server = rig.serve({}, echo);
    address = "127.0.0.1:" + std::to_string(server.port());
    Wire wire = Wire::to(server.port());
    wire.send(raw_post("", "Connection: close\r\n"));
    wire.read_to_end();
  }
  Loop loop;
  EXPECT_TRUE(Server::listen(loop, {.listen = address}, echo));
}

}  // namespace
}  // namespace rmproxy::net::test
