// A real core whose store is put back, unannounced, while letters flow on WS-RM sequences.
#include <gtest/gtest.h>

#include "base/log.h"
#include "proxy/core/deliveries/deliveries.h"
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
                   [](const channel::Unpacked&) {});
        pass(world.chance.between(1ms, 30ms));
      }
    };
    pass(1s);
    send_some();
    pass(world.chance.pick({0ms, 1000ms}));
    const store::MemoryDatabase older = node.database();
    send_some();
    pass(1s);
    const store::DeliveryId last_id = node.database().all_deliveries().rbegin()->first;
    node.restore(older, 100ms);
    // With nothing to say that this is a copy, what waits in it may run again unflagged.
    for (const Letter& letter : ledger.letters())
      ledger.letter(letter.number).unflagged_receipts = 0;
    pass(200ms);
    const std::size_t before = ledger.letters().size();
    send_some();
    pass(100ms);
    for (const auto& [id, delivery] : node.database().all_deliveries()) {
      ASSERT_TRUE(id > last_id || older.all_deliveries().contains(id)) << "seed " << seed;
    }
    pass(10min);

    for (std::size_t index = before; index < ledger.letters().size(); ++index) {
      ASSERT_EQ(ledger.letters()[index].receipts, 1) << "seed " << seed << ", letter " << index + 1;
    }
  }
}

// It asks one thing at a time, and opens another sequence when it is told that its own has ended.
class Asker {
 public:
  Asker(World& world, Ledger& ledger)
      : world_(world),
        ledger_(ledger),
        dialect_{.rm = world.chance.pick({rm::Version::v1_0, rm::Version::v1_1})} {}

  // Whether it got a reply under a number that was new to it, or none at all.
  bool ask_once(bool acknowledges) {
    if (identifier_.empty()) open();
    core::Outgoing message = letter_message(dialect_, ask, ledger_.write_letter("caller").number);
    message.content.sequence = {identifier_, ++numbered_};
    if (acknowledges && !replies_.empty())
      message.content.acknowledgements = {{offered_, replies_}};
    const rm::Content answer = exchange(std::move(message));
    if (answer.fault) identifier_.clear();
    if (!answer.sequence) return true;
    ++answered;
    const bool is_new = !replies_.contains(answer.sequence->number);
    replies_.add(answer.sequence->number);
    return is_new;
  }

  int answered = 0;

 private:
  void open() {
    const soap::EndpointReference anonymous{
        std::string(soap::anonymous_address(dialect_.addressing))};
    offered_ += "+";
    const rm::CreateSequence request{.acks_to = anonymous, .offer = rm::Offer{offered_, anonymous}};
    const rm::Content answer = exchange(core::control_message(dialect_, {.body = request}));
    identifier_ = std::get<rm::CreateSequenceResponse>(answer.body).identifier;
    numbered_ = 0;
    replies_ = {};
  }

  rm::Content exchange(core::Outgoing message) {
    message.reply_to = soap::anonymous_address(dialect_.addressing);
    message.message_id = fmt::format("urn:asked:{}", ++exchanges_);
    const auto content = std::make_shared<rm::Content>();
    world_.send("caller", request_to(address_of("near"), message),
                [content](const channel::Unpacked& answer) {
                  if (answer.decoded) *content = answer.decoded->content;
                });
    world_.run_until(world_.now() + 1s);
    return *content;
  }

  World& world_;
  Ledger& ledger_;
  rm::Dialect dialect_;
  std::string identifier_;
  std::string offered_ = "urn:offered:";
  rm::MessageNumber numbered_ = 0;
  rm::Ranges replies_;
  int exchanges_ = 0;
};

TEST(Restore, NoReplyGetsANumberThatItsCallerHasSeen) {
  log::configure(log::Level::off, log::Format::text);
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    World world{seed, false};
    core::EndpointSettings endpoint{
        .name = endpoint_name, .target = url_of(address_of("target")), .send = core::Send::plain};
    endpoint.accept = core::Accept::reliable;
    endpoint.policy.in_order = world.chance.percent(50);
    const Scenario scenario{
        .proxies = {{.endpoints = {std::make_shared<core::EndpointSettings>(endpoint)}}},
        .asks = 100};
    Ledger ledger{world, scenario};
    world.tap = [](const Exchange&, const core::Decoded&) {};
    Node node{world, ledger, "near", scenario.proxies.front(), scenario.faults};
    const std::unique_ptr<Host> target = make_target(world, ledger, scenario);
    world.add_host("target", *target);
    world.run_until(world.now() + 1s);

    Asker caller{world, ledger};
    const auto ask_some = [&](std::uint64_t count, int odds_of_acknowledging) {
      for (; count > 0; --count) {
        EXPECT_TRUE(caller.ask_once(world.chance.percent(odds_of_acknowledging))) << seed;
      }
    };
    ask_some(world.chance.next() % 3 + 1, 50);
    const store::MemoryDatabase older = node.database();
    const std::uint64_t forgotten = world.chance.next() % 3;
    ask_some(forgotten, 50);
    node.restore(older, 100ms);
    world.run_until(world.now() + 200ms);

    caller.answered = 0;
    ask_some(2, 0);
    ask_some(3, 100);
    // The first acknowledgement ends a sequence that went back, and no other.
    ASSERT_EQ(caller.answered, forgotten == 0 ? 5 : 2) << "seed " << seed;
  }
}

}  // namespace
}  // namespace rmproxy::simulation
