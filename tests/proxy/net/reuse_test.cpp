#include "proxy/net/reuse.h"

#include "tests/proxy/net/support.h"

namespace rmproxy::net::test {
namespace {

using Verdict = Reuse::Verdict;

const Moment start = Moment() + 1h;

TEST(Reuse, OnePassedTrialServesForAllConnections) {
  Reuse reuse;
  EXPECT_EQ(reuse.verdict({start, 1}), Verdict::after_trial);
  reuse.on_trial_passed({start, 1});
  EXPECT_EQ(reuse.verdict({start + 1s, 1}), Verdict::allowed);
}

TEST(Reuse, ARestartCountsOnceAndCostsOnlyTheConnectionsFromBeforeIt) {
  Reuse reuse;
  for (int i = 1; i <= 64; ++i) {
    EXPECT_EQ(reuse.on_unannounced_close({start, 7}, start + i * 1s), 0min);
  }
  EXPECT_EQ(reuse.verdict({start, 2}), Verdict::refused);
  EXPECT_EQ(reuse.verdict({start + 2s, 2}), Verdict::allowed);
}

TEST(Reuse, ACloseCallsForNewTrialsWhichOnlyNewConnectionsCanPass) {
  Reuse reuse;
  reuse.on_trial_passed({start, 1});
  reuse.on_unannounced_close({start, 7}, start + 1s);
  reuse.on_trial_passed({start, 1});
  EXPECT_EQ(reuse.verdict({start + 2s, 1}), Verdict::after_trial);
  reuse.on_trial_passed({start + 2s, 1});
  EXPECT_EQ(reuse.verdict({start + 2s, 7}), Verdict::after_trial);
}

TEST(Reuse, PausesGrowWhileClosesGoOnAndStartOverAfterAQuietSpell) {
  Reuse reuse;
  Moment now = start;
  for (const Duration pause : {0min, 1min, 10min, 60min, 60min}) {
    EXPECT_EQ(reuse.on_unannounced_close({now, 1}, now), pause);
    EXPECT_EQ(reuse.verdict({now + pause, 2}), Verdict::refused);
    now += pause + 1s;
    EXPECT_EQ(reuse.verdict({now, 2}), Verdict::allowed);
  }
  EXPECT_EQ(reuse.on_unannounced_close({now, 1}, now + 10min), 0min);
}

// The client against a scripted target, on one thread and on several.
class Reusing : public testing::TestWithParam<unsigned> {
 protected:
  static constexpr Duration endless = 2 * patience;

  void start_client(Duration trial) {
    rig.emplace(GetParam(), ClientOptions{.reuse_trial = trial});
  }
  std::future<http::Exchanged> send() { return rig->send(post(target.url())); }

  static void answer(Wire& wire, std::future<http::Exchanged> outcome,
                     const std::string& headers = "") {
    EXPECT_THAT(wire.read_message(), EndsWith("ping"));
    wire.send("HTTP/1.1 200 OK\r\n" + headers + "Content-Length: 4\r\n\r\npong");
    EXPECT_EQ(body_of(outcome.get()), "pong");
  }

  Wire answer_on_new_connection(std::future<http::Exchanged> outcome,
                                const std::string& headers = "") {
    Wire wire = target.accept();
    answer(wire, std::move(outcome), headers);
    return wire;
  }

  // Returns once the client has noticed.
  static void hang_up(Wire wire) {
    ::shutdown(wire.descriptor(), SHUT_WR);
    EXPECT_TRUE(wire.is_closed_by_peer());
  }

  bool reuses_connections() {
    Wire wire = answer_on_new_connection(send());
    const auto outcome = send();
    return !wire.read_message().empty();
  }

  Listener target;
  std::optional<Rig> rig;
};
INSTANTIATE_TEST_SUITE_P(Threads, Reusing, testing::Values(1, 3));

TEST_P(Reusing, WritesNothingToAConnectionOnTrialAndMovesOnWhenItCloses) {
  start_client(endless);
  Wire first = answer_on_new_connection(send());
  auto outcome = send();
  EXPECT_TRUE(first.is_quiet_for(50ms));
  hang_up(std::move(first));
  answer_on_new_connection(std::move(outcome));
}

TEST_P(Reusing, UsesTheConnectionThatPassedItsTrialAndOpensNoOther) {
  start_client(200ms);
  const Moment before = Clock::now();
  Wire wire = answer_on_new_connection(send());
  answer(wire, send());
  EXPECT_GE(Clock::now() - before, 200ms);
  EXPECT_TRUE(target.is_quiet_for(0ms));
}

TEST_P(Reusing, ATargetThatClosesAfterEachResponseCostsNoRequest) {
  start_client(endless);
  std::future<http::Exchanged> outcome = send();
  for (int i = 0; i < 20; ++i) {
    const Wire closes_late = answer_on_new_connection(std::move(outcome));
    outcome = send();
  }
  answer_on_new_connection(std::move(outcome));
}

TEST_P(Reusing, StopsAfterTwoClosesOfIdleConnections) {
  start_client(0ms);
  hang_up(answer_on_new_connection(send()));
  hang_up(answer_on_new_connection(send()));
  EXPECT_FALSE(reuses_connections());
}

TEST_P(Reusing, StopsAfterTwoRequestsThatAKeptConnectionLeftUnanswered) {
  start_client(0ms);
  for (const auto end : {&Wire::close, &Wire::reset}) {
    Wire wire = answer_on_new_connection(send());
    auto outcome = send();
    wire.read_message();
    (wire.*end)();
    EXPECT_THAT(outcome.get(), FailsAs(FailureKind::unanswered, ""));
  }
  EXPECT_FALSE(reuses_connections());
}

TEST_P(Reusing, GoesOnAfterARestartThatClosedManyConnections) {
  start_client(0ms);
  std::vector<std::future<http::Exchanged>> outcomes;
  std::vector<Wire> wires;
  for (int i = 0; i < 4; ++i) {
    outcomes.push_back(send());
    wires.push_back(target.accept());
  }
  for (std::size_t i = 0; i < wires.size(); ++i) answer(wires[i], std::move(outcomes[i]));
  for (Wire& wire : wires) hang_up(std::move(wire));
  EXPECT_TRUE(reuses_connections());
}

TEST_P(Reusing, GoesOnAfterAnnouncedClosesAndFailuresOfNewConnections) {
  start_client(0ms);
  for (int i = 0; i < 3; ++i) {
    hang_up(answer_on_new_connection(send(), "Connection: close\r\n"));
    auto outcome = send();
    target.accept().read_message();
    EXPECT_THAT(outcome.get(), FailsAs(FailureKind::unanswered, ""));
  }
  EXPECT_TRUE(reuses_connections());
}

}  // namespace
}  // namespace rmproxy::net::test
