// A real core with default settings, and a service that fails or is slow for hours.
#include <gtest/gtest.h>

#include "base/log.h"
#include "proxy/core/deliveries/deliveries.h"
#include "tests/simulation/callers.h"
#include "tests/simulation/letters.h"

namespace rmproxy::simulation {
namespace {

using store::State;
using Behaviour = std::function<void(const ExchangePtr&)>;

Behaviour answering(int status, const std::string& body = {}) {
  return [=](const ExchangePtr& exchange) { exchange->respond({status, {}, {Bytes(body)}}); };
}

void drop(const ExchangePtr& exchange) { exchange->fail(http::Failure::Kind::unanswered); }

void fault(const ExchangePtr& exchange) {
  exchange->respond(channel::to_response(
      core::fault_message({}, {.code = soap::FaultCode::receiver, .reason = "no"}, {})));
}

Scenario with_defaults() {
  core::EndpointSettings endpoint{.name = endpoint_name,
                                  .target = url_of(address_of("target")),
                                  .exchange = core::Exchange::one_way};
  return {.proxies = {{.endpoints = {std::make_shared<core::EndpointSettings>(endpoint)}}}};
}

class Outage : public testing::Test, public Host {
 protected:
  Outage() {
    log::configure(log::Level::off, log::Format::text);
    world.add_host("target", *this);
    world.tap = [](const Exchange&, const core::Decoded&) {};
    pass(1s);
  }

  void serve(const ExchangePtr& exchange, core::Decoded request) override {
    ++attempts;
    const Letter& letter = ledger.letter(letter_in(request.message));
    if (failure || letter.is_poison) return failure ? failure(exchange) : poison(exchange);
    ledger.on_receipt(request.message, exchange->request.headers);
    most_at_once = std::max(most_at_once, ++at_once);
    Instant& free_at = *std::ranges::min_element(workers);
    free_at = std::max(free_at, world.now()) + work;
    world.at(free_at, [this, exchange] {
      --at_once;
      exchange->respond(accepted());
    });
  }

  void serve_probe(const ExchangePtr& exchange) override {
    ++probes;
    probe ? probe(exchange) : Host::serve_probe(exchange);
  }

  // It stays open, unlike an exchange that nobody holds.
  Behaviour hanging() {
    return [this](const ExchangePtr& exchange) { hung.push_back(exchange); };
  }

  void send(int callers, int each, const std::function<bool(int)>& is_poison = {},
            const std::string& name = "caller") {
    for (int round = 0; round < each; ++round) {
      for (int caller = 0; caller < callers; ++caller) {
        Letter& letter = ledger.write_letter(name + std::to_string(caller));
        letter.is_poison = is_poison && is_poison(letter.number);
        core::Outgoing message = letter_message({}, tell, letter.number);
        message.addressed = false;
        world.send(letter.caller, request_to(address_of("near"), message),
                   [](const channel::Unpacked&) {});
      }
      pass(20ms);
    }
  }

  void pass(Duration time) { world.run_until(world.now() + time); }

  std::size_t count(State state) const {
    return std::ranges::count_if(node.database().all_deliveries(), [&](const auto& entry) {
      return entry.second.progress.state == state;
    });
  }

  // The ledger has checked on the way that none ran twice or out of order.
  void expect_an_hour_to_cost_at_most(std::size_t doubts, Duration recovery) {
    send(50, 3);
    pass(1h);
    EXPECT_LE(count(State::in_doubt) + count(State::sending), doubts);
    EXPECT_LT(attempts + probes, 2500);
    failure = probe = {};
    std::ranges::for_each(hung, drop);
    pass(recovery);
    EXPECT_EQ(count(State::dead), 0U);
    EXPECT_EQ(count(State::queued), 0U);
    EXPECT_GE(count(State::delivered) + doubts, 150U);
  }

  World world{1, false};
  Scenario scenario = with_defaults();
  Ledger ledger{world, scenario};
  Node node{world, ledger, "near", scenario.proxies.front(), scenario.faults};

  Behaviour failure;
  Behaviour poison = fault;
  Behaviour probe;
  std::vector<ExchangePtr> hung;
  std::vector<Instant> workers = std::vector<Instant>(1000);
  Duration work = 1ms;
  int attempts = 0;
  int probes = 0;
  int at_once = 0;
  int most_at_once = 0;
};

TEST_F(Outage, AGatewayWithNothingBehindItLeavesNoneInDoubt) {
  failure = probe = answering(502);
  expect_an_hour_to_cost_at_most(0, 10s);
}

TEST_F(Outage, AMaintenancePageLeavesNoneInDoubt) {
  failure = probe = answering(200, "<html>Back soon</html>");
  expect_an_hour_to_cost_at_most(0, 45s);
}

TEST_F(Outage, ReceiverFaultsForEverythingMakeNoDeadLetter) {
  failure = fault;
  expect_an_hour_to_cost_at_most(0, 45s);
}

TEST_F(Outage, AHungServiceLeavesAtMostTenInDoubt) {
  failure = probe = hanging();
  expect_an_hour_to_cost_at_most(10, 15s);
}

TEST_F(Outage, AServiceThatDropsEveryConnectionLeavesAtMostTenInDoubt) {
  failure = probe = drop;
  expect_an_hour_to_cost_at_most(10, 15s);
}

TEST_F(Outage, AServiceThatAnswersOnlyProbesLeavesAtMostTenInDoubt) {
  failure = answering(502);
  expect_an_hour_to_cost_at_most(10, 31min);
}

TEST_F(Outage, AServiceThatHangsOnlyOnMessagesLeavesAtMostTenInDoubt) {
  failure = hanging();
  expect_an_hour_to_cost_at_most(10, 31min);
}

TEST_F(Outage, ConcurrencyThatWasLearntIsNotStakedOnALaterOutage) {
  work = 200ms;
  send(64, 20);
  pass(1min);
  ASSERT_GT(most_at_once, 32);
  failure = answering(504);
  send(64, 1);
  pass(1h);
  EXPECT_LE(count(State::in_doubt), 10U);
}

TEST_F(Outage, AServiceThatFailsEveryProbeIsStillServed) {
  failure = probe = answering(502);
  send(1, 5);
  pass(1s);
  failure = {};
  pass(2min);
  EXPECT_EQ(count(State::delivered), 5U);

  failure = answering(502);  // Now the probe is known to mean nothing.
  send(1, 1);
  pass(1s);
  EXPECT_EQ(count(State::in_doubt), 1U);
}

TEST_F(Outage, OneWorkerIsGivenLittleToQueue) {
  workers.resize(1);
  work = 4s;
  send(40, 5);
  pass(1000s);
  EXPECT_EQ(count(State::delivered), 200U);
  EXPECT_LE(most_at_once, 10);
}

TEST_F(Outage, ManyWorkersAreAllUsedUpToMaxInFlight) {
  work = 1s;
  send(300, 4);
  pass(30s);
  EXPECT_EQ(count(State::delivered), 1200U);
  EXPECT_EQ(most_at_once, 64);
}

TEST_F(Outage, MessagesThatHangDoNotStopTheOthers) {
  failure = hanging();
  send(4, 1);
  failure = {};
  send(8, 10);
  pass(15s);
  EXPECT_EQ(count(State::delivered), 40U);
}

TEST_F(Outage, EachOfARunOfBadMessagesCostsAboutASecond) {
  send(1, 50, [](int number) { return number > 5 && number <= 45; });
  pass(50s);
  EXPECT_EQ(count(State::delivered), 10U);
  EXPECT_EQ(count(State::dead), 40U);
}

TEST_F(Outage, ManyLanesWithABadMessageEachAllGoOnPromptly) {
  send(200, 2, [](int number) { return number <= 200; });
  pass(20s);
  EXPECT_EQ(count(State::delivered), 200U);
  EXPECT_EQ(count(State::dead), 200U);
}

TEST_F(Outage, CallersThatAreTurnedAwayDoNotStarveAnother) {
  poison = answering(200, "<html>Log in</html>");
  send(20, 1, [](int) { return true; });
  send(1, 100, {}, "healthy");
  pass(20s);
  EXPECT_EQ(count(State::delivered), 100U);
}

TEST_F(Outage, OneLanesDoubtsDoNotHoldUpAnother) {
  poison = answering(500);
  send(1, 8, [](int) { return true; });
  pass(20s);
  send(1, 1, {}, "healthy");
  pass(2s);
  EXPECT_EQ(count(State::delivered), 1U);
}

TEST_F(Outage, ADroppedConnectionInATrialConvictsNobody) {
  failure = [](const ExchangePtr& exchange) {
    letter_in(join(exchange->request.body)) == 4 ? drop(exchange) : fault(exchange);
  };
  send(1, 6);
  pass(1min);
  EXPECT_EQ(count(State::in_doubt), 1U);
  EXPECT_EQ(count(State::dead), 0U);
}

TEST_F(Outage, AReloadKeepsToRetryAfter) {
  failure = [](const ExchangePtr& exchange) { exchange->respond({429, {{"Retry-After", "30"}}}); };
  send(1, 1);
  pass(1s);
  node.set_retention({});
  pass(28s);
  EXPECT_EQ(attempts, 1);
}

TEST_F(Outage, ALoneBadMessageIsKnownByTheSuccessOfOthers) {
  send(1, 1, [](int) { return true; });
  pass(10min);
  ASSERT_EQ(count(State::dead), 0U);
  for (int round = 0; round < 4; ++round) {
    send(1, 1, {}, "other");
    pass(1min);
  }
  EXPECT_EQ(count(State::delivered), 4U);
  EXPECT_EQ(count(State::dead), 1U);
}

}  // namespace
}  // namespace rmproxy::simulation
