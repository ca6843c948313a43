#include "proxy/admin/attention.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/headers.h"

namespace rmproxy::admin {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 4> kept_messages{{
    {"in_doubt", "messages in doubt"},
    {"dead", "dead letters"},
    {"unmatched", "unmatched messages"},
    {"expired", "expired messages"},
}};

std::string string_at(const boost::json::value& object, std::string_view name) {
  const boost::json::string* text = object.at(name).if_string();
  return text == nullptr ? std::string() : std::string(*text);
}

bool hides_others(const Problem& problem) {
  return http::is_one_of(problem.kind, {"store_down", "node_silent", "unserved"});
}

// `address` is empty for a single proxy.
void add_those_of_node(Problems& problems, const boost::json::object& node,
                       const std::string& address) {
  const auto add_if = [&](bool holds, const std::string& kind, const std::string& text) {
    if (!holds) return;
    problems[address.empty() ? kind : kind + '/' + address] = {
        .kind = kind, .text = address.empty() ? text : fmt::format("node {}: {}", address, text)};
  };
  const boost::json::value& store = node.at("store");
  add_if(store.is_null(), "node_silent", "it does not answer");
  if (store.is_null()) return;
  add_if(!store.at("failure").is_null(), "store_down",
         "the store has failed, so nothing is accepted or sent");
  add_if(!store.at("damage").as_array().empty(), "store_damaged", "the store was damaged");
  add_if(store.at("disk_is_low").as_bool(), "disk_low",
         "the disk is nearly full, so new messages are refused");
  add_if(!node.at("reload_failure").is_null(), "reload_refused", "the last reload was refused");
}

void add_those_of_endpoint(Problems& problems, const boost::json::value& endpoint) {
  const std::string name = string_at(endpoint, "name");
  const auto add_if = [&](bool holds, const std::string& kind, const std::string& text) {
    if (!holds) return;
    problems[kind + '/' + string_at(endpoint, "stored_as")] = {
        kind, name, fmt::format("endpoint {} {}", name, text)};
  };
  add_if(endpoint.at("health") == "removed", "removed",
         "has messages, but is no longer in the configuration");
  add_if(endpoint.at("paused").as_bool(), "paused", "is paused");
  add_if(endpoint.at("blocked_lanes") != 0, "blocked",
         "waits until a message is retried or discarded");
  add_if(endpoint.at("full").as_bool(), "full", "has reached max_backlog, and refuses messages");
  add_if(endpoint.at("failing").as_bool(), "failing", "cannot deliver to its target");
  add_if(!endpoint.at("slow_since").is_null(), "slow", "waits long for its target");
  for (const auto& [state, noun] : kept_messages) {
    add_if(endpoint.at("counts").at(state) != 0, state, fmt::format("has {}", noun));
  }
}

void add_certificate(Problems& problems, const boost::json::value& certificate) {
  const std::string thumbprint = string_at(certificate, "thumbprint");
  const auto add = [&](const std::string& kind, std::string_view verb) {
    problems[kind + '/' + thumbprint] = {
        .kind = kind,
        .text = fmt::format(R"(the certificate of "{}" in {} {} {})",
                            string_at(certificate, "subject"), string_at(certificate, "setting"),
                            verb, string_at(certificate, "expires_at"))};
  };
  // The first lasts until it is replaced, or its end would read as good news.
  add("certificate_expiring", "is valid until");
  if (certificate.at("expired").as_bool()) add("certificate_expired", "expired at");
}

}  // namespace

Problems problems_in(const boost::json::object& status, const Problems& known) {
  Problems problems;
  if (const boost::json::value* nodes = status.if_contains("nodes")) {
    for (const boost::json::value& node : nodes->as_array()) {
      add_those_of_node(problems, node.as_object(), string_at(node, "address"));
    }
    if (!status.at("unserved").as_array().empty()) {
      problems["unserved"] = {.kind = "unserved", .text = "some endpoints have no node"};
    }
  } else {
    add_those_of_node(problems, status, {});
  }
  const bool is_partial =
      std::ranges::any_of(problems, hides_others, &Problems::value_type::second);

  std::set<std::string> seen;
  for (const boost::json::value& endpoint : status.at("endpoints").as_array()) {
    seen.insert(string_at(endpoint, "name"));
    add_those_of_endpoint(problems, endpoint);
  }
  for (const boost::json::value& certificate : status.at("certificates").as_array()) {
    add_certificate(problems, certificate);
  }
  for (const auto& [id, problem] : known) {
    if (is_partial && !hides_others(problem) && !seen.contains(problem.endpoint)) {
      problems.emplace(id, problem);
    }
  }
  return problems;
}

boost::json::array to_json(const Problems& problems) {
  boost::json::array list;
  for (const auto& [id, problem] : problems) {
    list.push_back(boost::json::object{
        {"id", id},
        {"kind", problem.kind},
        {"endpoint",
         problem.endpoint.empty() ? boost::json::value() : boost::json::value(problem.endpoint)},
        {"text", problem.text}});
  }
  return list;
}

Problems problems_from(const boost::json::value& list) {
  Problems problems;
  for (const boost::json::value& each : list.as_array()) {
    problems[string_at(each, "id")] = {string_at(each, "kind"), string_at(each, "endpoint"),
                                       string_at(each, "text")};
  }
  return problems;
}

}  // namespace rmproxy::admin
