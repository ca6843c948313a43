#include "proxy/cli/route.h"

#include <fmt/core.h>

#include "proxy/cli/order.h"
#include "proxy/cli/output.h"
#include "proxy/config/config.h"
#include "proxy/config/files.h"
#include "proxy/core/runtime/endpoint.h"
#include "proxy/routing/subscriptions.h"

namespace rmproxy::cli {
namespace {

using routing::Subscription;

std::shared_ptr<const core::EndpointSettings> publisher_for(const RouteRequest& request,
                                                            const core::Settings& settings) {
  for (const auto& endpoint : settings.endpoints) {
    if (endpoint->publishes && (request.source.empty() || request.source == endpoint->name)) {
      return endpoint;
    }
  }
  throw Stop(exit_failed,
             fmt::format("{} has no [endpoint.{}] that publishes, with a path and no target",
                         request.config_file, request.source.empty() ? "NAME" : request.source));
}

soap::Message message_in(const std::string& file, const soap::Limits& limits) {
  const Bytes text(or_stop(config::read_file(file)));
  auto message =
      soap::read_message({{"Content-Type", "text/xml"}}, text, soap::Role::response, limits);
  if (!message) throw Stop(exit_failed, fmt::format("{}: {}", file, message.error().fault.reason));
  return std::move(*message);
}

void print_facts(const routing::Publication& publication) {
  std::vector<Row> rows{{"type", publication.reading->type},
                        {"$action", publication.action},
                        {"$source", publication.source},
                        {"$caller", publication.caller}};
  for (const auto& [name, value] : publication.reading->properties) {
    rows.push_back({'$' + name, value ? *value : "missing: " + value.error().message});
  }
  print_line("message");
  print_columns(rows);
}

void print_verdicts(const routing::Subscriptions& subscriptions,
                    const routing::Publication& publication) {
  const auto is_always_open = [](const auto&...) { return true; };
  std::vector<Row> rows;
  for (const Subscription& each : subscriptions.all()) {
    if (const std::string no = refusal_of(each, publication, is_always_open); !no.empty()) {
      rows.push_back({each.subscriber, "no", no});
    } else if (each.is_follower()) {
      rows.push_back(
          {each.subscriber, "maybe",
           "if it holds the conversation with " + *each.set->values_in(*publication.reading)});
    } else {
      rows.push_back({each.subscriber, "yes", "takes " + each.describe()});
    }
  }
  print_line("subscriptions");
  print_columns(rows);
}

std::string conclusion(const routing::Decision& decision, bool is_request) {
  const bool may_wait = !decision.awaited.empty();
  const std::size_t answerers = decision.answerers().size();
  if (is_request && answerers != 1 && !(answerers == 0 && may_wait)) {
    return "The caller would get a fault: " + decision.why_unanswerable() + '.';
  }
  std::string names;
  for (const Subscription* taker : decision.takers()) {
    names.append(names.empty() ? "" : ", ").append(taker->subscriber);
    if (is_request && taker->answers) names += " (which answers)";
  }
  if (may_wait) names.append(names.empty() ? "" : ", and ").append("its conversation's holder");
  return names.empty() ? "Nobody would get it; it would be kept as unmatched."
                       : "It would go to " + names + '.';
}

}  // namespace

int route(const RouteRequest& request) {
  const config::Configuration configuration = or_stop(config::load_file(request.config_file));
  const core::Settings& settings = configuration.options.core;
  const auto publisher = publisher_for(request, settings);
  soap::Message message = message_in(request.message_file, settings.limits.message);
  if (message.action.empty()) message.action = request.action;

  core::Endpoint endpoint(publisher->name, {});
  endpoint.configure(publisher);
  const core::Operation* operation = endpoint.operation_for(message);
  const std::string& addressee = publisher->deliver_to;
  const routing::Publication publication{
      .reading = configuration.properties->read(message.body_element, message.payload),
      .action = endpoint.action_to_store(operation, message),
      .source = endpoint.name(),
      .caller = request.caller,
      .addressee = addressee.empty() ? request.addressee : addressee};

  const routing::Subscriptions none({});
  const routing::Subscriptions& subscriptions =
      settings.subscriptions ? *settings.subscriptions : none;
  print_facts(publication);
  print_verdicts(subscriptions, publication);
  // The store is not opened, so no conversation counts as open.
  const auto is_never_open = [](const auto&...) { return false; };
  print_line(conclusion(subscriptions.decide(publication, is_never_open),
                        endpoint.may_be_request(operation)));
  return 0;
}

}  // namespace rmproxy::cli
