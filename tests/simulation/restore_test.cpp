// A real core whose store is put back, unannounced, while letters flow to a WS-RM partner.
#include <gtest/gtest.h>

#include "base/log.h"
#include "proxy/core/deliveries.h"
#include "tests/simulation/callers.h"
#include "tests/simulation/letters.h"
#include "tests/simulation/targets.h"

namespace rmproxy::simulation {
namespace {

Scenario draw_scenario(Chance& chance) {
  using Early = TargetHabits::Early;
  const core::EndpointSettings endpoint{.name = endpoint_name,
                                        .target = url_of(address_of("target")),
                                        .send = core::Send::reliable,
                                        .exchange = core::Exchange::one_way,
                                        .in_doubt = core::InDoubt::repeat};
  Scenario scenario{
      .proxies = {{.endpoints = {std::make_shared<core::EndpointSettings>(endpoint)}}},
      .habits = {.version = chance.pick({rm::Version::v1_0, rm::Version::v1_1}),
                 .early = chance.pick({Early::holds, Early::drops}),
                 .is_wcf = chance.percent(30)}};
  scenario.habits.acknowledges_only_at_end =
      scenario.habits.early == Early::drops && !scenario.habits.is_wcf && chance.percent(50);
  return scenario;
}

TEST(Restore, EveryLetterThatIsAcceptedAfterwardsRuns) {
  log::configure(log::Level::off, log::Format::text);
  for (std::uint64_t seed = 1; seed <= 300; ++seed) {
    World world{seed, false};
    const Scenario scenario = draw_scenario(world.chance);
    Ledger ledger{world, scenario};
    ledger.excuse_order();
    world.tap = [](const Exchange&, const core::Decoded&) {};
    Node node{world, ledger, "near", scenario.proxies.front(), scenario.faults};
    const std::unique_ptr<Host> target = make_target(world, ledger, scenario);
    world.add_host("target", *target);

    const auto pass = [&](Duration time) { world.run_until(world.now() + time); };
    const auto send_some = [&] {
      for (auto left = world.chance.next() % 12 + 1; left > 0; --left) {
        Letter& letter = ledger.write_letter("caller");
        world.send("caller",
                   request_to(address_of("near"), letter_message({}, tell, letter.number)),
                   [](const core::Answer&) {});
        pass(world.chance.between(1ms, 30ms));
      }
    };
    pass(1s);
    send_some();
    pass(world.chance.pick({0ms, 1000ms}));
    const store::MemoryDatabase older = node.database();
    send_some();
    pass(1s);
    node.restore(older, 100ms);
    // With nothing to say that this is a copy, what waits in it may run again unflagged.
    for (const Letter& letter : ledger.letters())
      ledger.letter(letter.number).unflagged_receipts = 0;
    pass(200ms);
    const std::size_t before = ledger.letters().size();
    send_some();
    pass(10min);

    for (std::size_t index = before; index < ledger.letters().size(); ++index) {
      ASSERT_EQ(ledger.letters()[index].receipts, 1) << "seed " << seed << ", letter " << index + 1;
    }
  }
}

}  // namespace
}  // namespace rmproxy::simulation
