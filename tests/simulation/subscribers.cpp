#include "tests/simulation/subscribers.h"

#include <algorithm>

#include "proxy/core/deliveries/deliveries.h"
#include "tests/simulation/letters.h"
#include "tests/simulation/targets.h"

namespace rmproxy::simulation {
namespace {

bool is_routed(const store::Delivery* share) {
  return !share->origin.source.empty() || share->progress.state == store::State::waiting;
}

bool is_open(const store::MemoryDatabase& database, int topic) {
  return std::ranges::any_of(database.all<store::Conversation>(), [&](const auto& entry) {
    return entry.second.correlation == fmt::format("topic=\"{}\"", topic);
  });
}

Scenario as_only_target(Scenario scenario, const SubscriberPlan& plan) {
  scenario.proxies.front().endpoints = {plan.endpoint};
  scenario.habits = plan.habits;
  return scenario;
}

}  // namespace

Subscribers::Subscriber::Subscriber(World& world, const Scenario& whole, const SubscriberPlan& plan)
    : plan(plan),
      scenario(as_only_target(whole, plan)),
      ledger(world, scenario),
      target(make_target(world, ledger, scenario)) {
  world.add_host(plan.name(), *target);
  if (!keeps_order(whole.endpoint(0).policy)) ledger.excuse_order();
}

Subscribers::Subscribers(World& world, Ledger& published, const Scenario& scenario)
    : world_(world), published_(published), scenario_(scenario) {
  for (const SubscriberPlan& plan : scenario.subscribers) {
    subscribers_.emplace_back(world, scenario, plan);
  }
  published.tap_letters = [this](const Letter& letter) { on_letter(letter); };
  published.tap_commits = [this](const store::MemoryDatabase& database) { on_committed(database); };
  published.ledger_of = [this](const std::string& endpoint) {
    const auto is_it = [&](const Subscriber& each) { return each.plan.name() == endpoint; };
    return &std::ranges::find_if(subscribers_, is_it)->ledger;
  };
  if (!scenario.faults.any()) return;
  const SubscriberPlan& down = scenario.subscribers[world.chance.next() % subscribers_.size()];
  world.after(world.chance.between(0ms, scenario.storm / 4),
              [&world, &down] { world.cut_off(down.name(), world.chance.between(200ms, 7000ms)); });
}

void Subscribers::on_letter(const Letter& letter) {
  const int number = letter.number;
  for (Subscriber& subscriber : subscribers_) {
    const SubscriberPlan& plan = subscriber.plan;
    Letter& copy = subscriber.ledger.write_letter(letter.caller);
    copy.is_wanted = plan.wants(number);
    copy.is_follower = plan.follows(number);
    // A follower that waits is overtaken by its start, and by other conversations.
    if (copy.is_follower) copy.caller += fmt::format(" on topic {}", topic_of(number));
  }
}

void Subscribers::on_committed(const store::MemoryDatabase& database) {
  std::map<store::MessageId, Shares> by_body;
  for (const auto& [id, delivery] : database.all_deliveries()) {
    if (delivery.progress.queue == store::QueueId::outcomes) continue;
    const store::State state = delivery.progress.state;
    require(database.all_messages().contains(delivery.origin.message) ||
                (core::is_final(state) && state != store::State::discarded),
            "a body was erased while {} still needed it", delivery.origin.endpoint);
    by_body[delivery.origin.message].push_back(&delivery);
  }
  for (const auto& [id, message] : database.all_messages()) {
    const int number = letter_in(message->tail.view());
    const Shares& shares = by_body[id];
    require(!shares.empty(), "the body of letter {} outlives its last delivery", number);
    if (number == 0) continue;
    check_shares(number, shares,
                 std::ranges::any_of(shares, is_routed) && routed_.insert(number).second);
  }
  for (const auto& [id, message] : database.all_messages()) {
    for (const store::Delivery* share : by_body[id]) {
      check_conversation(database, letter_in(message->tail.view()), *share);
    }
  }
}

void Subscribers::check_shares(int number, const Shares& shares, bool is_newly_routed) const {
  const auto count_at = [&](const std::string& endpoint) {
    return std::ranges::count_if(
        shares, [&](const store::Delivery* share) { return share->origin.endpoint == endpoint; });
  };
  for (const SubscriberPlan& plan : scenario_.subscribers) {
    const auto count = count_at(plan.name()) + (plan.follows(number) ? count_at(endpoint_name) : 0);
    const int due = plan.wants(number) ? 1 : 0;
    require(is_newly_routed ? count == due : count <= due,
            "a commit left {} with {} deliveries of letter {}", plan.name(), count, number);
  }
}

void Subscribers::check_conversation(const store::MemoryDatabase& database, int number,
                                     const store::Delivery& share) const {
  require(share.progress.state != store::State::waiting || !is_open(database, topic_of(number)),
          "letter {} waits for a conversation that is open", number);
  for (const SubscriberPlan& plan : scenario_.subscribers) {
    if (share.origin.endpoint != plan.name() || !plan.follows(number)) continue;
    require(routed_.contains(plan.starts.at(topic_of(number))),
            "letter {} followed a conversation that never started", number);
  }
}

void Subscribers::on_operator_saw(const store::Delivery& delivery, int number, bool retries) {
  const bool is_unmatched = delivery.progress.state == store::State::unmatched;
  const bool is_everyones = delivery.origin.endpoint == endpoint_name && !is_unmatched;
  for (Subscriber& subscriber : subscribers_) {
    const SubscriberPlan& plan = subscriber.plan;
    if (is_everyones || delivery.origin.endpoint == plan.name() ||
        (is_unmatched && plan.follows(number))) {
      subscriber.ledger.on_operator_saw(delivery, number, retries);
    }
  }
}

void Subscribers::check_end() {
  for (Subscriber& subscriber : subscribers_) {
    world_.trace("the ledger of {} is checked", subscriber.plan.name());
    for (const Letter& letter : published_.letters()) {
      subscriber.ledger.letter(letter.number).accepted = letter.accepted;
    }
    subscriber.ledger.check_end();
  }
}

}  // namespace rmproxy::simulation
