// A real core, and a caller that leaves its sequence idle for minutes.
#include <gtest/gtest.h>

#include "base/log.h"
#include "tests/simulation/callers.h"

namespace rmproxy::simulation {
namespace {

bool outlasts(Duration silence, const core::Policy& policy) {
  log::configure(log::Level::off, log::Format::text);
  const core::EndpointSettings endpoint{.name = endpoint_name,
                                        .accept = core::Accept::reliable,
                                        .target = url_of(address_of("target")),
                                        .policy = policy};
  const Scenario scenario{
      .proxies = {{.endpoints = {std::make_shared<core::EndpointSettings>(endpoint)}}}};
  World world{1, false};
  world.tap = [](const Exchange&, const core::Decoded&) {};
  Ledger ledger{world, scenario};
  const Faults faults{};
  Node node{world, ledger, "near", scenario.proxies.front(), faults};

  const auto ask_after = [&](Duration pause, rm::Content content) {
    world.run_until(world.now() + pause);
    core::Outgoing message = core::control_message({}, std::move(content));
    message.message_id = "urn:question";
    rm::Content answered;
    world.send("caller", request_to(address_of("near"), message),
               [&](const channel::Unpacked& answer) { answered = answer.decoded.value().content; });
    world.run_until(world.now() + 1s);
    return answered;
  };
  const soap::EndpointReference anonymous{
      std::string(soap::anonymous_address(AddressingVersion::v2005_08))};
  const rm::Content created = ask_after(1s, {.body = rm::CreateSequence{anonymous}});
  const std::string identifier = std::get<rm::CreateSequenceResponse>(created.body).identifier;
  return !ask_after(silence, {.ack_requests = {identifier}, .body = rm::HeadersOnly{}}).fault;
}

TEST(IdleSequence, LastsForTheLongerOfTheTwoTimeouts) {
  EXPECT_FALSE(outlasts(5min, {}));
  EXPECT_TRUE(outlasts(10min, {.least_inbound_timeout = 11min}));
  EXPECT_FALSE(outlasts(12min, {.least_inbound_timeout = 11min}));
  EXPECT_TRUE(outlasts(12min, {.inactivity_timeout = 20min, .least_inbound_timeout = 11min}));
}

}  // namespace
}  // namespace rmproxy::simulation
