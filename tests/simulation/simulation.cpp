#include "tests/simulation/simulation.h"

#include <algorithm>

#include "proxy/core/deliveries/deliveries.h"
#include "proxy/core/deliveries/history.h"
#include "proxy/core/runtime/names.h"
#include "tests/simulation/callers.h"
#include "tests/simulation/letters.h"
#include "tests/simulation/subscribers.h"
#include "tests/simulation/targets.h"

namespace rmproxy::simulation {
namespace {

using store::State;

constexpr Duration time_to_drain = 150s;
constexpr Duration operators_patience = 60s;
constexpr Duration time_to_forget = 200s;

bool needs_operator(State state) { return core::is_concluded(state) && !core::is_final(state); }

void ignore(const core::ActionResult& /*result*/) {}

Scenario scenario_of(std::uint64_t seed, Chance& chance) {
  if (seed % 4 == 0) return Scenario::draw_published(chance);
  Scenario scenario = Scenario::draw(chance);
  if (seed % 4 == 1 && scenario.proxies.size() == 1 && scenario.faults.any()) {
    scenario.let_expire_after(chance.between(200ms, 3000ms));
  }
  return scenario;
}

class Simulation {
 public:
  Simulation(std::uint64_t seed, bool tracing)
      : world_(seed, tracing),
        scenario_(scenario_of(seed, world_.chance)),
        ledger_(world_, scenario_) {
    if (tracing) fmt::print("{}\n", scenario_.describe());
    world_.calm_at = world_.now() + scenario_.storm;
    world_.network_faults = scenario_.faults.network;
    world_.tap = [this](const Exchange& exchange, const core::Decoded& request) {
      ledger_.on_request(exchange, request);
    };
    for (const core::Settings& settings : scenario_.proxies) {
      nodes_.push_back(std::make_unique<Node>(world_, ledger_, proxy_name(nodes_.size()), settings,
                                              scenario_.faults));
    }
    if (scenario_.subscribers.empty()) {
      target_ = make_target(world_, ledger_, scenario_);
      world_.add_host("target", *target_);
    } else {
      subscribers_.emplace(world_, ledger_, scenario_);
    }
    const Stage stage{world_, ledger_, scenario_, *nodes_.front()};
    for (const CallerPlan& plan : scenario_.callers) {
      callers_.push_back(
          (plan.is_reliable ? make_reliable_caller : make_plain_caller)(stage, plan));
    }
    for (int count = 0; count < scenario_.faults.upheavals; ++count) {
      world_.after(world_.chance.between(1ms, scenario_.storm / world_.chance.pick({1, 10})),
                   [this] { upheave(); });
    }
  }

  Report run() {
    Report report;
    try {
      drain();
      subscribers_ ? subscribers_->check_end() : ledger_.check_end();
      for (const auto& node : nodes_) check_counters(*node);
      if (world_.chance.percent(10)) check_that_all_is_let_go();
    } catch (const Violation& violation) {
      report.violation = violation.what();
    }
    report.letters = ledger_.letters().size();
    report.exchanges = world_.exchanges;
    return report;
  }

 private:
  void upheave() {
    Chance& chance = world_.chance;
    Node& node = *nodes_[chance.next() % nodes_.size()];
    const Duration time = chance.between(10ms, chance.pick({500ms, 7000ms}));
    const std::vector<std::function<void()>> upheavals = {
        [&] { world_.cut_off("target", time); },
        [&] { world_.cut_off(node.name(), time); },
        [&] { node.crash(time); },
        [&] { end_a_sequence(node); },
        [&] { node.restart_cleanly(time); },
        [&] { node.fill_disk(time); },
        [&] { node.drop_endpoint(time); }};
    upheavals[chance.next() % upheavals.size()]();
  }

  void end_a_sequence(Node& node) {
    std::vector<store::SequenceId> ids;
    for (const auto& [id, record] : node.database().all<store::Inbound>()) ids.push_back(id);
    for (const auto& [id, record] : node.database().all<store::Outbound>()) ids.push_back(id);
    if (ids.empty()) return;
    const store::SequenceId id = ids[world_.chance.next() % ids.size()];
    const auto action =
        world_.chance.pick({core::SequenceAction::close, core::SequenceAction::terminate});
    world_.trace("an operator ends sequence {} of {}", core::to_string(id), node.name());
    node.with_core([&](core::Parts& parts) { core::Console(parts).act_on(id, action, ignore); });
  }

  void drain() {
    const Instant limit = std::max(world_.calm_at, world_.now()) + time_to_drain;
    for (std::string open = "all"; !open.empty(); open = what_is_open()) {
      require(world_.now() < limit, "long after the last fault, {} is not done", open);
      // An uneven step, so that it does not keep meeting one periodic commit.
      world_.run_until(world_.now() + world_.chance.between(150ms, 250ms));
      for (const auto& node : nodes_) operate(*node);
    }
  }

  std::string what_is_open() const {
    for (const auto& node : nodes_) {
      for (const auto& [id, delivery] : node->database().all_deliveries()) {
        if (core::is_final(delivery.progress.state)) continue;
        return fmt::format("a message that {} has as {}", node->name(),
                           core::name_of(delivery.progress.state));
      }
      if (!node->is_at_rest()) return node->name();
    }
    const auto is_done = [](const auto& caller) { return caller->is_done(); };
    return std::ranges::all_of(callers_, is_done) ? "" : "a caller";
  }

  // An operator retries or discards what the proxy has set aside.
  void operate(Node& node) {
    std::vector<store::DeliveryId> kept;
    for (const auto& [id, delivery] : node.database().all_deliveries()) {
      if (needs_operator(delivery.progress.state) && world_.chance.percent(30)) kept.push_back(id);
    }
    if (world_.now() > world_.calm_at + operators_patience) discard_poison(node);
    for (const store::DeliveryId id : kept) {
      node.with_core([&](core::Parts& parts) {
        parts.deliveries.with(id, core::Deliveries::Need::message,
                              [this, &parts](const core::DeliveryPtr& delivery) {
                                if (delivery) decide(parts, *delivery);
                              });
      });
    }
  }

  Ledger& ledger_of(const store::Delivery& delivery) {
    return subscribers_ ? *ledger_.ledger_of(delivery.origin.endpoint) : ledger_;
  }

  // Without a good letter behind it, nothing can show that a Receiver fault is a letter's own.
  void discard_poison(Node& node) {
    if (&node != nodes_.back().get()) return;
    std::map<store::QueueId, std::vector<const store::Delivery*>> lanes;
    for (const auto& [id, delivery] : node.database().all_deliveries()) {
      if (delivery.progress.queue > store::QueueId::none &&
          delivery.origin.kind == store::Kind::one_way) {
        lanes[delivery.progress.queue].push_back(&delivery);
      }
    }
    const auto letter_of = [&](const store::Delivery* delivery) -> Letter& {
      const auto& message = node.database().all_messages().at(delivery->origin.message);
      return ledger_of(*delivery).letter(letter_in(message->tail.view()));
    };
    const auto is_poison = [&](const auto* delivery) { return letter_of(delivery).blames_itself; };
    node.with_core([&](core::Parts& parts) {
      for (const auto& [queue, waiting] : lanes) {
        const core::EndpointSettings& settings =
            parts.runtime.endpoint(waiting[0]->origin.endpoint).settings();
        if (!settings.stop_on_failure && !std::ranges::all_of(waiting, is_poison)) continue;
        for (const store::Delivery* delivery : waiting) {
          if (!is_poison(delivery)) continue;
          world_.trace("an operator discards letter {}", letter_of(delivery).number);
          letter_of(delivery).seen_by_operator = true;
          core::Console(parts).act_on(delivery->progress.id, core::MessageAction::discard, ignore);
        }
      }
    });
  }

  void decide(core::Parts& parts, core::Delivery& delivery) {
    if (!needs_operator(delivery.state())) return;
    require(delivery.message() != nullptr, "a message was set aside without its body");
    const store::Message& message = *delivery.message();
    const int number = std::max(letter_in(message.tail.view()), letter_in(message.relates_to));
    world_.trace("an operator deals with letter {}", number);
    // A reply that nobody polls for comes back each time, until the operator tires of that.
    const bool is_tired = delivery.origin.kind == store::Kind::reply &&
                          world_.now() > world_.calm_at + operators_patience;
    const bool retries =
        world_.chance.percent(50) && !is_tired &&
        core::obstacle_to(core::MessageAction::retry, delivery, parts.runtime.now()).empty();
    if (subscribers_) {
      subscribers_->on_operator_saw(delivery, number, retries);
    } else {
      ledger_.on_operator_saw(delivery, number, retries);
    }
    core::Console(parts).act_on(
        delivery.id(), retries ? core::MessageAction::retry : core::MessageAction::discard, ignore);
  }

  static void check_counters(Node& node) {
    std::map<store::QueueId, std::uint64_t> resting;
    for (const auto& [id, delivery] : node.database().all_deliveries()) {
      ++resting[delivery.progress.queue];
    }
    node.with_core([&](core::Parts& parts) {
      for (const auto& [name, endpoint] : parts.runtime.endpoints) {
        require(endpoint.counts == store::StateCounts{}, "{} counts messages that it does not have",
                node.name());
      }
      for (const auto queue : {store::QueueId::history, store::QueueId::outcomes,
                               store::QueueId::discarded, store::QueueId::awaiting}) {
        require(parts.history->count(queue) == resting[queue], "{} miscounts its history",
                node.name());
      }
    });
  }

  void check_that_all_is_let_go() {
    // A straggler may yet arrive, and need the operator.
    world_.run_until(std::max(world_.now(), world_.calm_at + 2s));
    drain();
    for (const auto& node : nodes_)
      node->set_retention({.outcomes = 1s, .idle_response_queue = 1s});
    world_.run_until(world_.now() + time_to_forget);
    for (const auto& node : nodes_) {
      const store::MemoryDatabase& database = node->database();
      std::size_t kept = 0;
      for (const auto& [id, delivery] : database.all_deliveries()) {
        const State state = delivery.progress.state;
        require(state == State::discarded || needs_operator(state), "{} keeps a message that is {}",
                node->name(), core::name_of(state));
        ++kept;
      }
      require(database.message_count() <= kept, "{} keeps a body for nothing", node->name());
      require(database.all<store::Inbound>().empty() && database.all<store::Outbound>().empty() &&
                  database.all<store::InboundProgress>().empty() &&
                  database.all<store::OutboundProgress>().empty(),
              "{} keeps a sequence for ever", node->name());
      require(database.all<store::Lane>().empty() && database.all<store::Poll>().empty(),
              "{} keeps a lane or a poll for ever", node->name());
      require(database.all<store::Conversation>().empty(), "{} keeps a conversation for ever",
              node->name());
    }
  }

  World world_;
  Scenario scenario_;
  Ledger ledger_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::unique_ptr<Host> target_;
  std::optional<Subscribers> subscribers_;  // In place of the target.
  std::vector<std::unique_ptr<Caller>> callers_;
};

}  // namespace

Report simulate(std::uint64_t seed, bool tracing) { return Simulation(seed, tracing).run(); }

}  // namespace rmproxy::simulation
