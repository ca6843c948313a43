#include "proxy/cli/tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/json/serialize.hpp>

#include "proxy/cli/output.h"
#include "proxy/security/credentials.h"

namespace rmproxy::cli {
namespace {

using boost::json::value;

constexpr std::size_t shown_causes = 5;  // For each state of an endpoint.

struct CountColumn {
  const char* title;
  const char* state;
  bool is_always_shown = true;
};

constexpr std::array<CountColumn, 11> count_columns{{
    {"QUEUED", "queued"},
    {"SENDING", "sending", false},
    {"UNACKED", "unacknowledged"},
    {"HELD", "held"},
    {"WAITING", "waiting", false},
    {"AWAITING", "awaiting_reply"},
    {"UNCONFIRMED", "unconfirmed", false},
    {"IN DOUBT", "in_doubt"},
    {"DEAD", "dead"},
    {"UNMATCHED", "unmatched", false},
    {"EXPIRED", "expired", false},
}};

std::time_t seconds_of(const std::string& time) {
  return std::chrono::system_clock::to_time_t(security::parse_date_time(time).value_or(Instant{}));
}

void add_cells(Row& row, const value& object, std::initializer_list<const char*> members) {
  for (const char* member : members) row.push_back(cell(object, member));
}

std::string age_of(const value& object, std::string_view member, std::time_t now) {
  if (object.at(member).is_null()) return "-";
  const std::time_t seconds = std::max<std::time_t>(0, now - seconds_of(cell(object, member)));
  if (seconds < 120) return fmt::format("{}s", seconds);
  return seconds < 7200 ? fmt::format("{}m", seconds / 60) : fmt::format("{}h", seconds / 3600);
}

std::string listed(const value& names) {
  std::string list;
  for (const value& name : names.as_array())
    list.append(list.empty() ? "" : " ").append(name.as_string());
  return list;
}

void print_endpoints(const boost::json::array& endpoints, std::time_t now) {
  std::vector<CountColumn> columns;
  std::ranges::copy_if(count_columns, std::back_inserter(columns), [&](const CountColumn& column) {
    return column.is_always_shown || std::ranges::any_of(endpoints, [&](const value& endpoint) {
             return endpoint.at("counts").at(column.state) != 0;
           });
  });
  std::vector<Row> rows{{"ENDPOINT", "HEALTH", "IN/S", "OUT/S"}};
  for (const CountColumn& column : columns) rows.front().emplace_back(column.title);
  rows.front().emplace_back("OLDEST");
  for (const value& endpoint : endpoints) {
    Row& row = rows.emplace_back();
    add_cells(row, endpoint, {"name", "health", "accepted_per_second", "delivered_per_second"});
    for (const CountColumn& column : columns) add_cells(row, endpoint.at("counts"), {column.state});
    row.push_back(age_of(endpoint, "oldest_at", now));
  }
  print_columns(rows);
}

void print_nodes(const boost::json::object& status) {
  std::vector<Row> rows{{"NODE", "STATE", "URL", "ENDPOINTS"}};
  for (const value& node : status.at("nodes").as_array()) {
    rows.push_back({cell(node, "address"), cell(node, "state"), cell(node, "url"),
                    listed(node.at("endpoints"))});
  }
  if (const std::string unserved = listed(status.at("unserved")); !unserved.empty()) {
    rows.push_back({"-", "unserved", "-", unserved});
  }
  print_line("");
  print_columns(rows);
}

// `node` is the status of a single proxy, or one of a cluster's nodes.
void add_problems_of_node(std::vector<Row>& rows, const value& node, const std::string& where) {
  const value& store = node.at("store");
  if (store.is_null()) return;
  const auto add = [&](const char* part, std::string text) {
    rows.push_back({part + where, std::move(text)});
  };
  if (!store.at("failure").is_null()) add("store", "down: " + cell(store, "failure"));
  for (const value& finding : store.at("damage").as_array()) {
    add("store",
        fmt::format("{} (to clear this, remove its damage.txt)", finding.as_string().c_str()));
  }
  if (store.at("disk_is_low").as_bool()) add("store", "the disk is nearly full");
  if (!node.at("reload_failure").is_null())
    add("reload", "refused: " + cell(node, "reload_failure"));
}

// The commonest causes of its messages that wait for an operator, and how many that leaves.
void add_causes(std::vector<Row>& rows, const value& endpoint, const value& causes) {
  const std::string name = cell(endpoint, "name");
  for (const char* state : {"in_doubt", "dead", "unmatched", "expired"}) {
    auto left = endpoint.at("counts").at(state).to_number<std::int64_t>();
    std::size_t shown = 0;
    for (const value& group : causes.as_array()) {
      if (cell(group, "endpoint") != name || group.at("state") != state || shown == shown_causes)
        continue;
      ++shown;
      left -= group.at("count").to_number<std::int64_t>();
      rows.push_back({name, fmt::format("{} {}, first {}: {}", cell(group, "count"), state,
                                        cell(group, "first"), cell(group, "cause"))});
    }
    if (left > 0)
      rows.push_back({name, fmt::format("{} {}{}", left, shown > 0 ? "more " : "", state)});
  }
}

void add_warnings(std::vector<Row>& rows, const boost::json::object& status) {
  for (const value& each : status.at("certificates").as_array()) {
    rows.push_back({"certificate", fmt::format(R"("{}" in {} {} at {})", cell(each, "subject"),
                                               cell(each, "setting"),
                                               each.at("expired").as_bool() ? "expired" : "expires",
                                               cell(each, "expires_at"))});
  }
  if (!status.at("notice_failure").is_null()) {
    rows.push_back({"notify", "its url takes no notice: " + cell(status, "notice_failure")});
  }
}

void print_problems(const boost::json::object& status, std::time_t now) {
  std::vector<Row> rows;
  if (const value* nodes = status.if_contains("nodes")) {
    for (const value& node : nodes->as_array())
      add_problems_of_node(rows, node, " at " + cell(node, "address"));
  } else {
    add_problems_of_node(rows, status, "");
  }
  add_warnings(rows, status);
  for (const value& endpoint : status.at("endpoints").as_array()) {
    if (!endpoint.at("slow_since").is_null()) {
      rows.push_back({cell(endpoint, "name"),
                      fmt::format("slow: has waited {} for its target to take a message",
                                  age_of(endpoint, "slow_since", now))});
    }
    if (!endpoint.at("paused_until").is_null()) {
      rows.push_back({cell(endpoint, "name"), "paused until " + cell(endpoint, "paused_until")});
    }
    if (endpoint.at("failing").as_bool()) {
      rows.push_back(
          {cell(endpoint, "name"), fmt::format("{} ago: {}", age_of(endpoint, "last_error_at", now),
                                               cell(endpoint, "last_error"))});
    }
    add_causes(rows, endpoint, status.at("causes"));
  }
  if (rows.empty()) return;
  print_line("\nNeeds attention:");
  print_columns(rows);
}

}  // namespace

std::string cell(const value& object, std::string_view member) {
  const value* found = object.as_object().if_contains(member);
  if (found == nullptr || found->is_null()) return "-";
  if (found->is_double()) return fmt::format("{:.1f}", found->get_double());
  return found->is_string() ? std::string(found->get_string()) : boost::json::serialize(*found);
}

void print_status(const boost::json::object& status) {
  const std::time_t now = seconds_of(cell(status, "now"));
  print_line(fmt::format("rmproxy {} at {}, up for {}\n", cell(status, "version"),
                         cell(status, "url"), age_of(status, "started_at", now)));
  print_endpoints(status.at("endpoints").as_array(), now);
  if (status.contains("nodes")) print_nodes(status);
  print_problems(status, now);
}

void print_messages(const boost::json::array& messages) {
  if (messages.empty()) return print_line("There are none.");
  const bool is_search = messages.front().as_object().contains("matched");
  std::vector<Row> rows{{"ID", "STATE", "KIND", "ENDPOINT", "ACCEPTED", "ATTEMPTS", "BYTES"}};
  if (is_search) rows.front().emplace_back("MATCHED");
  rows.front().emplace_back("LAST SETBACK");
  for (const value& message : messages) {
    Row& row = rows.emplace_back();
    add_cells(row, message, {"id", "state", "kind", "endpoint", "accepted_at", "attempts", "size"});
    if (is_search) add_cells(row, message.at("matched"), {"text"});
    add_cells(row, message, {"cause"});
  }
  print_columns(rows);
}

void print_message(const boost::json::object& message) {
  std::vector<Row> details;
  for (const char* member : {"endpoint", "state", "kind", "action", "caller", "caller_message_id",
                             "message_id", "correlation", "reply", "next_attempt_at"}) {
    if (cell(message, member) != "-") details.push_back({member, cell(message, member)});
  }
  if (const value* headers = message.if_contains("headers")) {
    for (const value& header : headers->as_array()) {
      details.push_back({cell(header, "name") + ':', cell(header, "value")});
    }
  }
  std::vector<Row> story;
  for (const value& event : message.at("story").as_array()) {
    story.push_back({cell(event, "at"), cell(event, "text")});
    if (!event.at("detail").is_null()) story.push_back({"", "detail: " + cell(event, "detail")});
  }
  print_line("Message " + cell(message, "id"));
  print_columns(details);
  print_line("Story");
  print_columns(story);
  print_line("Body\n" + cell(message, "body"));
}

}  // namespace rmproxy::cli
