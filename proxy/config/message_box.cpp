#include "proxy/config/message_box.h"

#include <fmt/core.h>

#include <algorithm>

#include "proxy/config/cycles.h"
#include "proxy/routing/subscriptions.h"

namespace rmproxy::config {
namespace {

using routing::Step;
using routing::Subscription;

// A lone value counts as a list of one.
std::span<const Node> items_of(const Node& node) {
  if (node.key.empty()) return {};
  return node.kind == Node::Kind::list ? std::span(node.children) : std::span(&node, 1);
}

// A type alone stands for { type = ... }.
Node as_table(Node item) {
  if (item.kind != Node::Kind::scalar) return item;
  item.key = "type";
  return {.children = {item}, .origin = item.origin};
}

bool answers(const core::EndpointSettings& endpoint, const std::string& type) {
  if (endpoint.exchange) return *endpoint.exchange == core::Exchange::request_reply;
  return std::ranges::none_of(endpoint.operations, [&](const core::Operation& operation) {
    return operation.one_way && routing::type_of(operation.input) == type;
  });
}

class BoxReader {
 public:
  BoxReader(const Node& endpoints, const Vocabulary& vocabulary, core::Settings& settings,
            Findings& findings)
      : nodes_(endpoints), vocabulary_(vocabulary), settings_(settings), findings_(findings) {}

  void read() {
    for (auto& endpoint : settings_.endpoints) {
      if (!nodes_[endpoint->name]["subscribe"].key.empty()) endpoint = as_subscriber(*endpoint);
    }
    if (!findings_.errors.empty()) return;
    const auto used =
        std::make_shared<const routing::Properties>(vocabulary_.properties.only(used_properties_));
    for (auto& endpoint : settings_.endpoints) {
      if (endpoint->publishes) endpoint = as_publisher(*endpoint, used);
    }
    if (subscriptions_.empty()) return;

    if (std::ranges::none_of(settings_.endpoints, &core::EndpointSettings::publishes)) {
      findings_.warnings.push_back(
          finding(subscriptions_.front().subscriber, "subscribe",
                  "nothing publishes; that takes an endpoint with a path and no target"));
    }
    for (const Cycle& cycle : find_cycles(settings_, subscriptions_, emitted_)) {
      findings_.warnings.push_back(finding(cycle.subscriber, "subscribe", cycle.description));
    }
    settings_.subscriptions =
        std::make_shared<const routing::Subscriptions>(std::move(subscriptions_));
  }

 private:
  std::string finding(const std::string& endpoint, std::string_view key,
                      std::string_view cause) const {
    const Node& table = nodes_[endpoint];
    return fmt::format("{}: [endpoint.{}] {}: {}",
                       table[key].key.empty() ? table.origin : table[key].origin, endpoint, key,
                       cause);
  }

  std::shared_ptr<const core::EndpointSettings> as_subscriber(core::EndpointSettings endpoint) {
    const Node& node = nodes_[endpoint.name];
    bool starts = false;
    for (const Node& item : items_of(node["subscribe"])) {
      std::optional<Subscription> subscription = read_subscription(endpoint, as_table(item));
      if (!subscription) continue;
      starts = starts || subscription->step == Step::start;
      endpoint.converses = endpoint.converses || subscription->step != Step::none;
      endpoint.shown.push_back({"subscribe", subscription->describe(), item.origin});
      subscriptions_.push_back(std::move(*subscription));
    }
    if (endpoint.converses && !starts && findings_.errors.empty()) {
      findings_.errors.push_back(finding(
          endpoint.name, "subscribe", R"(no subscription has conversation = "start" to follow)"));
    }
    for (const Node& item : items_of(node["emits"])) {
      const Result<std::string> type = routing::parse_type(item.text, vocabulary_.namespaces);
      if (type) {
        emitted_.emplace(endpoint.name, *type);
      } else {
        findings_.errors.push_back(finding(endpoint.name, "emits", type.error().message));
      }
    }
    if (endpoint.path.empty() && !node["max_backlog"].key.empty()) {
      findings_.warnings.push_back(finding(endpoint.name, "max_backlog",
                                           "does not limit published messages, since one "
                                           "subscriber must not hold up the others"));
    }
    return std::make_shared<const core::EndpointSettings>(std::move(endpoint));
  }

  std::optional<Subscription> read_subscription(const core::EndpointSettings& endpoint,
                                                const Node& node) {
    const std::size_t earlier_errors = findings_.errors.size();
    Subscription subscription{.subscriber = endpoint.name, .set = endpoint.correlate};
    std::string type;
    std::string filter;
    const field::Words<Step> steps{
        {"start", Step::start}, {"follow", Step::follow}, {"end", Step::end}};
    Table table(fmt::format("endpoint.{}.subscribe", endpoint.name),
                {.settings = {{"type", field::text(type)},
                              {"filter", field::text(filter)},
                              {"conversation", field::one_of(subscription.step, steps)}}},
                node, findings_);
    if (findings_.errors.size() > earlier_errors) return std::nullopt;

    const auto attempt = [&](std::string_view key, const Result<>& outcome) {
      if (!outcome) table.refuse(key, outcome.error().message);
      return static_cast<bool>(outcome);
    };
    if (!attempt("type", set_type(subscription, type)) ||
        !attempt("filter", set_filter(subscription, filter)) ||
        !attempt("conversation", check_set(subscription))) {
      return std::nullopt;
    }
    subscription.answers = answers(endpoint, subscription.type);
    if (subscription.set) note_used(subscription.set->properties());
    return subscription;
  }

  Result<> set_type(Subscription& subscription, const std::string& text) const {
    if (text.empty()) return Error{R"(is missing, as in { type = "o:Submit" })"};
    Result<std::string> type = routing::parse_type(text, vocabulary_.namespaces);
    if (!type) return type.error();
    subscription.type = std::move(*type);
    return {};
  }

  Result<> set_filter(Subscription& subscription, const std::string& text) {
    if (text.empty()) return {};
    Result<routing::Filter> filter = routing::Filter::compile(text);
    if (!filter) return filter.error();
    subscription.filter = std::move(*filter);
    note_used(subscription.filter->properties());
    return check_aliases(subscription.filter->properties(), subscription.type);
  }

  Result<> check_set(const Subscription& subscription) const {
    if (subscription.step == Step::none) return {};
    if (subscription.set) return check_aliases(subscription.set->properties(), subscription.type);
    return Error{R"(needs the endpoint's correlation set, as in correlate = ["order_id"])"};
  }

  Result<> check_aliases(const std::vector<std::string>& names, const std::string& type) const {
    for (const std::string& name : names) {
      if (Result<> known = vocabulary_.check_property(name); !known) return known;
      if (!vocabulary_.properties.has_alias(name, type)) {
        return Error{fmt::format("[property.{}] has no alias for {}", name, type)};
      }
    }
    return {};
  }

  void note_used(const std::vector<std::string>& names) {
    used_properties_.insert(used_properties_.end(), names.begin(), names.end());
  }

  std::shared_ptr<const core::EndpointSettings> as_publisher(
      core::EndpointSettings endpoint, std::shared_ptr<const routing::Properties> used) {
    endpoint.properties = std::move(used);
    if (subscriptions_.empty()) {
      // One-way messages can be kept until there is a subscriber; calls could only fail.
      (endpoint.exchange == core::Exchange::one_way ? findings_.warnings : findings_.errors)
          .push_back(finding(endpoint.name, "target",
                             "is missing; give the service's URL or a wsdl that has it, or let "
                             "another endpoint subscribe to what this one publishes"));
    } else if (!endpoint.deliver_to.empty() &&
               std::ranges::count(subscriptions_, endpoint.deliver_to, &Subscription::subscriber) ==
                   0) {
      findings_.errors.push_back(
          finding(endpoint.name, "deliver_to",
                  fmt::format("there is no [endpoint.{}] that subscribes", endpoint.deliver_to)));
    }
    return std::make_shared<const core::EndpointSettings>(std::move(endpoint));
  }

  const Node& nodes_;
  const Vocabulary& vocabulary_;
  core::Settings& settings_;
  Findings& findings_;
  std::vector<Subscription> subscriptions_;
  std::vector<std::string> used_properties_;
  Emitted emitted_;
};

}  // namespace

void read_message_box(const Node& endpoints, const Vocabulary& vocabulary, core::Settings& settings,
                      Findings& findings) {
  BoxReader(endpoints, vocabulary, settings, findings).read();
}

}  // namespace rmproxy::config
