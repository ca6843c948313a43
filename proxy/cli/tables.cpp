#include "proxy/cli/tables.h"

#include <fmt/core.h>

#include <boost/json/serialize.hpp>

#include "proxy/cli/output.h"
#include "proxy/security/credentials.h"

namespace rmproxy::cli {
namespace {

using boost::json::value;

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

void print_problems(const boost::json::object& status, std::time_t now) {
  std::vector<Row> rows;
  const value& store = status.at("store");
  if (!store.at("failure").is_null()) rows.push_back({"store", "down: " + cell(store, "failure")});
  for (const value& finding : store.at("damage").as_array()) {
    rows.push_back({"store", fmt::format("{} (to clear this, remove its damage.txt)",
                                         finding.as_string().c_str())});
  }
  if (store.at("disk_is_low").as_bool()) rows.push_back({"store", "the disk is nearly full"});
  if (!status.at("reload_failure").is_null()) {
    rows.push_back({"reload", "refused: " + cell(status, "reload_failure")});
  }
  for (const value& endpoint : status.at("endpoints").as_array()) {
    if (!endpoint.at("slow_since").is_null()) {
      rows.push_back({cell(endpoint, "name"),
                      fmt::format("slow: has waited {} for its target to answer a message",
                                  age_of(endpoint, "slow_since", now))});
    }
    if (!endpoint.at("failing").as_bool()) continue;
    rows.push_back(
        {cell(endpoint, "name"), fmt::format("{} ago: {}", age_of(endpoint, "last_error_at", now),
                                             cell(endpoint, "last_error"))});
  }
  for (const value& group : status.at("causes").as_array()) {
    rows.push_back({cell(group, "endpoint"),
                    fmt::format("{} {}, first {}: {}", cell(group, "count"), cell(group, "state"),
                                cell(group, "first"), cell(group, "cause"))});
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
  std::vector<Row> rows{{"ENDPOINT", "HEALTH", "IN/S", "OUT/S", "QUEUED", "UNACKED", "HELD",
                         "AWAITING", "IN DOUBT", "DEAD", "OLDEST"}};
  for (const value& endpoint : status.at("endpoints").as_array()) {
    Row& row = rows.emplace_back();
    add_cells(row, endpoint, {"name", "health", "accepted_per_second", "delivered_per_second"});
    add_cells(row, endpoint.at("counts"),
              {"queued", "unacknowledged", "held", "awaiting_reply", "in_doubt", "dead"});
    row.push_back(age_of(endpoint, "oldest_at", now));
  }
  print_columns(rows);
  if (status.contains("nodes")) print_nodes(status);
  print_problems(status, now);
}

void print_messages(const boost::json::array& messages) {
  std::vector<Row> rows{
      {"ID", "STATE", "KIND", "ENDPOINT", "ACCEPTED", "ATTEMPTS", "BYTES", "LAST SETBACK"}};
  for (const value& message : messages) {
    add_cells(rows.emplace_back(), message,
              {"id", "state", "kind", "endpoint", "accepted_at", "attempts", "size", "cause"});
  }
  messages.empty() ? print_line("There are none.") : print_columns(rows);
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
  }
  print_line("Message " + cell(message, "id"));
  print_columns(details);
  print_line("Story");
  print_columns(story);
  print_line("Body\n" + cell(message, "body"));
}

}  // namespace rmproxy::cli
