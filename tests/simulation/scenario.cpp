#include "tests/simulation/scenario.h"

#include <fmt/format.h>

#include <algorithm>

#include "proxy/routing/subscriptions.h"
#include "tests/simulation/letters.h"

namespace rmproxy::simulation {
namespace {

using core::Accept;
using core::Send;
using Return = core::ReturnAddress::Kind;

rm::Dialect draw_dialect(Chance& chance) {
  return {chance.pick({rm::Version::v1_0, rm::Version::v1_1}),
          chance.pick({soap::Version::v1_1, soap::Version::v1_2}),
          chance.pick({AddressingVersion::v2005_08, AddressingVersion::v2005_08,
                       AddressingVersion::v2004_08})};
}

core::Operation operation(std::string_view name) {
  return {.name = std::string(name),
          .input = {std::string(letter_namespace), std::string(name)},
          .soap_action = action_of(name),
          .input_action = action_of(name),
          .output_action = name == ask ? action_of(answer_to_ask) : std::string(),
          .one_way = name == tell};
}

core::Policy draw_policy(Chance& chance) {
  core::Policy policy;
  const rm::Dialect dialect = draw_dialect(chance);
  if (chance.percent(60)) policy.version = dialect.rm;
  if (chance.percent(30)) policy.soap = dialect.soap;
  policy.addressing = dialect.addressing;
  policy.acknowledgement_interval = chance.between(50ms, 300ms);
  policy.base_retransmission_interval = chance.between(150ms, 600ms);
  policy.inactivity_timeout = chance.between(1500ms, 6000ms);
  policy.exponential_backoff = chance.percent(20);
  policy.delivery_assurance = chance.pick<std::optional<Assurance>>(
      {std::nullopt, std::nullopt, Assurance::exactly_once, Assurance::at_least_once});
  if (chance.percent(5)) policy.delivery_assurance = Assurance::at_most_once;
  policy.in_order = chance.percent(90);
  policy.window = chance.pick({1, 2, 4, 64, 64});
  return policy;
}

core::EndpointSettings draw_endpoint(Chance& chance, int asks) {
  core::EndpointSettings endpoint{.name = endpoint_name, .path = "/letters"};
  if ((asks != 0 && asks != 100) || chance.percent(40)) {
    endpoint.operations = {operation(tell), operation(ask)};
  } else {
    endpoint.exchange = asks == 0 ? core::Exchange::one_way : core::Exchange::request_reply;
  }
  endpoint.reply_timeout = chance.between(500ms, 2500ms);
  endpoint.delivery_timeout = chance.between(500ms, 4000ms);
  endpoint.sets_max_in_flight = chance.percent(25);
  if (endpoint.sets_max_in_flight) endpoint.max_in_flight = chance.between(1, 3);
  if (chance.percent(10)) endpoint.max_rate = chance.between(5, 200);
  endpoint.correlation_timeout = chance.between(4000ms, 8000ms);
  endpoint.sequence = chance.pick({core::SequenceScope::per_caller, core::SequenceScope::per_caller,
                                   core::SequenceScope::per_caller, core::SequenceScope::shared,
                                   core::SequenceScope::per_exchange});
  endpoint.in_doubt =
      chance.pick({core::InDoubt::by_policy, core::InDoubt::by_policy, core::InDoubt::by_policy,
                   core::InDoubt::set_aside, core::InDoubt::repeat, core::InDoubt::hold});
  endpoint.sequence_pool = chance.pick({1, 2, 16, 16});
  endpoint.stop_on_failure = chance.percent(15);
  if (chance.percent(15)) endpoint.max_backlog = chance.between(1, 3);
  endpoint.policy = draw_policy(chance);
  return endpoint;
}

core::Settings draw_settings(Chance& chance, const std::string& name) {
  core::Settings settings{.public_url = "http://" + name};
  if (chance.percent(20)) settings.limits.max_held_messages = chance.between(2, 3);
  if (chance.percent(50)) settings.retention.history_messages = chance.between(0, 2);
  settings.retention.idle_response_queue = 20s;
  return settings;
}

// A scripted target can call back only as a plain service, and has no queue to poll.
void draw_return_addresses(Chance& chance, const core::Settings& settings,
                           core::EndpointSettings& endpoint, bool target_is_proxy) {
  const auto address = [&](Return kind) {
    return core::ReturnAddress{kind, settings.public_url + core::callback_path(endpoint_name)};
  };
  core::Policy& policy = endpoint.policy;
  if (target_is_proxy && chance.percent(40)) {
    policy.reply_address = address(chance.pick({Return::callback, Return::callback, Return::poll}));
    policy.acknowledgement_address = policy.reply_address;
    if (chance.percent(20)) policy.acknowledgement_address = {};
  } else if (!target_is_proxy && endpoint.send == Send::plain && chance.percent(20)) {
    policy.reply_address = address(Return::callback);
  }
}

CallerPlan draw_caller(Chance& chance, Accept accept, int number, int letters) {
  using Key = CallerPlan::Key;
  using Reply = CallerPlan::Reply;
  CallerPlan plan{
      .name = "caller" + std::to_string(number),
      .is_reliable = accept == Accept::reliable || (accept == Accept::either && chance.percent(50)),
      .dialect = draw_dialect(chance),
      .key = chance.pick({Key::none, Key::message_id, Key::idempotency_key}),
      .reply =
          chance.pick({Reply::on_response, Reply::on_response, Reply::ticket, Reply::callback}),
      .letters = letters};
  if (plan.reply == Reply::callback) plan.key = Key::message_id;
  return plan;
}

Faults draw_faults(Chance& chance) {
  if (chance.percent(5)) return {};
  const auto odds = [&](int share, int most) {
    return chance.percent(share) ? chance.between(1, most) : 0;
  };
  return {odds(65, 10), odds(60, 6),  odds(30, 5), odds(50, 40),
          odds(50, 12), odds(30, 20), odds(60, 3)};
}

std::vector<CallerPlan> draw_callers(Chance& chance, Accept accept) {
  std::vector<CallerPlan> plans;
  const int callers = chance.percent(30) ? 2 : 1;
  for (int number = 1; number <= callers; ++number) {
    plans.push_back(draw_caller(chance, accept, number, chance.between(2, 12) / callers));
  }
  return plans;
}

TargetHabits draw_habits(Chance& chance) {
  using Early = TargetHabits::Early;
  TargetHabits habits{chance.pick({rm::Version::v1_0, rm::Version::v1_1}),
                      chance.pick({Early::holds, Early::drops, Early::holds_and_promises}),
                      chance.percent(20), chance.percent(70)};
  if (habits.acknowledges_only_at_end) habits.early = Early::drops;
  habits.declares_discard = habits.early == Early::holds && chance.percent(50);
  habits.is_wcf = chance.percent(30);
  habits.wcf_window = chance.pick({8, 8, 2, 32});
  if (habits.is_wcf) habits.early = Early::holds;
  return habits;
}

std::string type_of_tell() {
  return routing::type_of({std::string(letter_namespace), std::string(tell)});
}

std::shared_ptr<const routing::Properties> letter_properties() {
  auto properties = std::make_shared<routing::Properties>();
  const auto add = [&](const std::string& name, const std::string& suffix) {
    const std::string path = "substring-before(substring-after(., '~'), '~')" + suffix;
    require(static_cast<bool>(
                properties->add_alias(name, type_of_tell(), *routing::XPath::compile(path, {}))),
            "the property {} was refused", name);
  };
  add("number", "");
  add("topic", " mod 2");
  return properties;
}

SubscriberPlan draw_subscriber(Chance& chance, const std::string& name, bool converses) {
  SubscriberPlan plan{.habits = draw_habits(chance)};
  core::EndpointSettings endpoint = draw_endpoint(chance, 0);
  endpoint.name = name;
  endpoint.path.clear();
  endpoint.target = url_of(address_of(name));
  endpoint.send = chance.pick({Send::plain, Send::reliable});
  if (endpoint.policy.version) endpoint.policy.version = plan.habits.version;
  if (converses) {
    endpoint.converses = true;
    endpoint.correlate =
        std::make_shared<const routing::CorrelationSet>(std::vector<std::string>{"topic"});
    endpoint.follower_wait = chance.between(100ms, 8000ms);
    plan.starts = {2 * chance.between(1, 3), 2 * chance.between(0, 3) + 1};
    plan.end = chance.between(0, 12);
    if (!plan.follows(plan.end)) plan.end = 0;
  } else {
    plan.divisors = {chance.between(1, 3), chance.between(2, 5)};
  }
  plan.endpoint = std::make_shared<const core::EndpointSettings>(std::move(endpoint));
  return plan;
}

void subscribe(const SubscriberPlan& plan, std::vector<routing::Subscription>& all) {
  using routing::Step;
  const auto add = [&](const std::string& filter, Step step) {
    all.push_back({plan.name(), type_of_tell(), *routing::Filter::compile(filter), step,
                   plan.endpoint->correlate, false});
  };
  for (const int divisor : plan.divisors) {
    add(divisor == 2 ? "$topic = 0" : fmt::format("$number mod {} = 0", divisor), Step::none);
  }
  if (plan.starts.empty()) return;
  for (const int start : plan.starts) add(fmt::format("$number = {}", start), Step::start);
  add(fmt::format("$number = {}", plan.end), Step::end);
  add(fmt::format("$number != {} and $number != {} and $number != {}", plan.starts[0],
                  plan.starts[1], plan.end),
      Step::follow);
}

std::string summary_of(const core::EndpointSettings& settings) {
  const auto number = [](auto value) { return static_cast<int>(value); };
  const core::Policy& policy = settings.policy;
  return fmt::format(
      "send {} RM {} operations {} acks {} replies {} sequence {} in_doubt {} assurance {} "
      "in_order {} stop {} window {} backlog {} in_flight {} rate {} timers {} {} {} {} {}",
      number(settings.send), number(policy.version.value_or(rm::Version{})),
      settings.operations.size(), number(policy.acknowledgement_address.kind),
      number(policy.reply_address.kind), number(settings.sequence), number(settings.in_doubt),
      policy.delivery_assurance ? to_text(*policy.delivery_assurance) : "unset", policy.in_order,
      settings.stop_on_failure, policy.window, settings.max_backlog, settings.max_in_flight,
      settings.max_rate, policy.acknowledgement_interval.count(),
      policy.base_retransmission_interval.count(), policy.inactivity_timeout.count(),
      settings.reply_timeout.count(), settings.delivery_timeout.count());
}

}  // namespace

bool SubscriberPlan::wants(int letter) const {
  return !starts.empty() ||
         std::ranges::any_of(divisors, [&](int divisor) { return letter % divisor == 0; });
}

Scenario Scenario::draw_published(Chance& chance) {
  Scenario scenario;
  core::Settings settings = draw_settings(chance, proxy_name(0));
  core::EndpointSettings publisher = draw_endpoint(chance, 0);
  publisher.accept = chance.pick({Accept::plain, Accept::reliable, Accept::either});
  publisher.send = Send::plain;
  publisher.publishes = true;
  publisher.properties = letter_properties();
  scenario.callers = draw_callers(chance, publisher.accept);
  settings.endpoints = {std::make_shared<const core::EndpointSettings>(std::move(publisher))};

  std::vector<routing::Subscription> subscriptions;
  const int count = chance.between(2, 4);
  const int converser = chance.between(0, count);
  for (int number = 1; number <= count; ++number) {
    const SubscriberPlan& plan = scenario.subscribers.emplace_back(
        draw_subscriber(chance, fmt::format("subscriber{}", number), number == converser));
    settings.endpoints.push_back(plan.endpoint);
    subscribe(plan, subscriptions);
  }
  settings.subscriptions = std::make_shared<const routing::Subscriptions>(std::move(subscriptions));
  scenario.proxies.push_back(std::move(settings));
  scenario.faults = draw_faults(chance);
  scenario.storm = chance.between(500ms, 4000ms);
  return scenario;
}

Scenario Scenario::draw(Chance& chance) {
  Scenario scenario{.asks = chance.pick({0, 0, 50, 100})};
  const std::size_t count = chance.percent(55) ? 2 : 1;
  Accept accept = chance.pick({Accept::plain, Accept::plain, Accept::reliable, Accept::either});
  scenario.callers = draw_callers(chance, accept);
  scenario.habits = draw_habits(chance);

  const int odds_of_reliable_target = count == 1 ? 60 : 15;
  for (std::size_t proxy = 0; proxy < count; ++proxy) {
    const bool is_last = proxy + 1 == count;
    core::Settings settings = draw_settings(chance, proxy_name(proxy));
    core::EndpointSettings endpoint = draw_endpoint(chance, scenario.asks);
    endpoint.accept = accept;
    endpoint.send =
        chance.percent(is_last ? odds_of_reliable_target : 85) ? Send::reliable : Send::plain;
    endpoint.target = url_of(address_of(is_last ? "target" : proxy_name(proxy + 1)));
    for (const char* host : {"http://caller1/", "http://caller2/", "http://near/"}) {
      endpoint.allow_callbacks.push_back(*url_of(host));
    }
    if (is_last && endpoint.policy.version) endpoint.policy.version = scenario.habits.version;
    draw_return_addresses(chance, settings, endpoint, !is_last);
    accept = endpoint.send == Send::plain ? Accept::plain : Accept::reliable;
    settings.endpoints = {std::make_shared<const core::EndpointSettings>(std::move(endpoint))};
    scenario.proxies.push_back(std::move(settings));
  }
  scenario.faults = draw_faults(chance);
  scenario.storm = chance.between(500ms, 4000ms);
  return scenario;
}

void Scenario::let_expire_after(Duration time) {
  for (core::Settings& settings : proxies) {
    auto endpoint = std::make_shared<core::EndpointSettings>(*settings.endpoints.front());
    endpoint->expire_after = time;
    settings.endpoints.front() = std::move(endpoint);
  }
}

std::string Scenario::describe() const {
  const auto number = [](auto value) { return static_cast<int>(value); };
  std::string text = fmt::format(
      "asks {}%, storm {} ms: network {} crash {} commit {} service {} amnesia {} caller {} "
      "upheavals {}\ntarget: RM {} early {} only_at_end {} replays {} wcf {}",
      asks, storm.count(), faults.network, faults.crash, faults.commit, faults.service,
      faults.amnesia, faults.caller, faults.upheavals, number(habits.version), number(habits.early),
      habits.acknowledges_only_at_end, habits.replays, habits.is_wcf ? habits.wcf_window : 0);
  for (const CallerPlan& caller : callers) {
    text += fmt::format("\n{}: reliable {} RM {} key {} reply {}", caller.name, caller.is_reliable,
                        number(caller.dialect.rm), number(caller.key), number(caller.reply));
  }
  for (const SubscriberPlan& plan : subscribers) {
    text += fmt::format("\n{}: divisors {} starts {} end {} early {} only_at_end {} wcf {}",
                        plan.name(), fmt::join(plan.divisors, ","), fmt::join(plan.starts, ","),
                        plan.end, number(plan.habits.early), plan.habits.acknowledges_only_at_end,
                        plan.habits.is_wcf ? plan.habits.wcf_window : 0);
  }
  for (std::size_t proxy = 0; proxy < proxies.size(); ++proxy) {
    for (const auto& each : proxies[proxy].endpoints) {
      text += fmt::format("\n{} {}: held {} {}", proxy_name(proxy), each->name,
                          proxies[proxy].limits.max_held_messages, summary_of(*each));
    }
  }
  return text;
}

}  // namespace rmproxy::simulation
