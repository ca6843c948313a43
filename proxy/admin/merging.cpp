#include "proxy/admin/merging.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <limits>

#include "proxy/admin/parameters.h"
#include "proxy/core/runtime/identifiers.h"

namespace rmproxy::admin {
namespace {

using boost::json::array;
using boost::json::object;
using boost::json::value;

object body_of(const NodeAnswer& answer) {
  return std::move(boost::json::parse(join(answer.response->body)).as_object());
}

std::string_view text_in(const value& row, std::string_view name) {
  const boost::json::string* text = row.at(name).if_string();
  return text == nullptr ? std::string_view() : std::string_view(*text);
}

double number_in(const value& row, std::string_view name) {
  return row.at(name).is_null() ? 0 : row.at(name).to_number<double>();
}

void add_counts_of(object& sum, const object& more, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    sum[name] = sum[name].to_number<std::int64_t>() + more.at(name).to_number<std::int64_t>();
  }
}

void append(array& all, const value& more) {
  all.insert(all.end(), more.as_array().begin(), more.as_array().end());
}

// Each node has looked only as far as its `next`, so the page ends at the nearest of those.
object merge_pages(const Call& call, const NodeAnswers& answers) {
  constexpr std::int64_t no_end = std::numeric_limits<std::int64_t>::max();
  const std::string& list = call.path[1];
  const std::int64_t direction = call.text("order") == "newest" ? -1 : 1;
  const auto rank_of = [&](const value& row, std::string_view name) {
    const auto id = parse_integer<std::int64_t>(text_in(row, name));
    return id ? direction * *id : no_end;
  };
  // A message that the search names outright is on the first page, wherever its id would put it.
  const std::string search(trim(call.text("search")));
  const auto rank = [&](const value& row) {
    const bool is_named =
        !search.empty() && (text_in(row, "message_id") == search ||
                            text_in(row, "id") == search.substr(0, search.find('-')));
    return is_named ? -no_end : rank_of(row, "id");
  };

  array rows;
  std::int64_t end = no_end;
  for (const NodeAnswer& answer : answers) {
    const value page = body_of(answer);
    append(rows, page.at(list));
    end = std::min(end, rank_of(page, "next"));
  }
  std::ranges::sort(rows, {}, rank);
  while (!rows.empty() && rank(rows.back()) > end) rows.pop_back();
  if (const std::size_t limit = page_size_in(call); rows.size() > limit) {
    end = rank(rows[limit]) - 1;
    rows.resize(limit);
  }
  return {{list, std::move(rows)},
          {"next", end == no_end ? value() : value(std::to_string(direction * end))}};
}

object merge_causes(const NodeAnswers& answers) {
  array causes;
  for (const NodeAnswer& answer : answers) append(causes, body_of(answer).at("causes"));
  std::ranges::sort(causes, std::greater(),
                    [](const value& row) { return number_in(row, "count"); });
  return {{"causes", std::move(causes)}};
}

void add_point(value& sum, const value& more) {
  constexpr std::string_view rate = "delivered_per_second";
  constexpr std::string_view latency = "mean_latency_ms";
  object& total = sum.as_object();
  if (const double delivered = number_in(sum, rate) + number_in(more, rate); delivered > 0) {
    total[latency] = (number_in(sum, latency) * number_in(sum, rate) +
                      number_in(more, latency) * number_in(more, rate)) /
                     delivered;
  }
  for (const std::string_view name : {rate, std::string_view("accepted_per_second")}) {
    total[name] = number_in(sum, name) + number_in(more, name);
  }
  add_counts_of(total, more.as_object(), {"backlog"});
}

// The nodes sample at their own times. Each point of the longest series gets the others' latest.
object merge_trends(const NodeAnswers& answers) {
  std::vector<array> series;
  for (const NodeAnswer& answer : answers)
    series.push_back(body_of(answer).at("points").as_array());
  const auto time_of = [](const value& point) { return text_in(point, "at"); };
  std::ranges::sort(series, {},
                    [&](const array& one) { return one.empty() ? "z" : time_of(one[0]); });
  for (auto other = series.begin() + 1; other != series.end() && !other->empty(); ++other) {
    for (value& point : series.front()) {
      const auto* const later = std::ranges::upper_bound(*other, time_of(point), {}, time_of);
      if (later != other->begin()) add_point(point, *(later - 1));
    }
  }
  return {{"points", std::move(series.front())}};
}

// Every node lists the subscriptions, but only the message box's has anything to count.
object merge_routing(const NodeAnswers& answers) {
  for (const NodeAnswer& answer : answers) {
    object routing = body_of(answer);
    const auto has_matched = [](const value& each) { return number_in(each, "matched") > 0; };
    if (routing["open_conversations"] != 0 ||
        std::ranges::any_of(routing["subscriptions"].as_array(), has_matched)) {
      return routing;
    }
  }
  return body_of(answers.front());
}

std::string part_id(const NodeAnswer& answer, const value& job) {
  return fmt::format("{}.{}", core::to_string(answer.node.epoch), text_in(job, "id"));
}

// It runs while any part does, and is done only if all are.
object merge_jobs(const NodeAnswers& answers) {
  object whole = body_of(answers.front());
  if (!whole.contains("state")) return whole;  // The answer to a cancellation.
  std::vector<std::string> ids;
  std::vector<std::string> outcomes;
  double progress = 0;
  whole["changed"] = whole["skipped"] = whole["may_have_arrived"] = 0;
  for (const NodeAnswer& answer : answers) {
    const value part = body_of(answer);
    ids.push_back(part_id(answer, part));
    outcomes.push_back(fmt::format("{}: {}", answer.node.address, text_in(part, "outcome")));
    progress += number_in(part, "progress") / static_cast<double>(answers.size());
    add_counts_of(whole, part.as_object(), {"changed", "skipped", "may_have_arrived"});
    if (part.at("cause") != whole["cause"]) whole["cause"] = nullptr;
    if (part.at("state") != "done" && whole["state"] != "running")
      whole["state"] = part.at("state");
    if (text_in(part, "ended_at") > text_in(whole, "ended_at"))
      whole["ended_at"] = part.at("ended_at");
  }
  whole["id"] = fmt::format("{}", fmt::join(ids, "-"));
  whole["progress"] = progress;
  if (answers.size() > 1) whole["outcome"] = fmt::format("{}", fmt::join(outcomes, "\n"));
  if (whole["state"] == "running") whole["outcome"] = whole["ended_at"] = nullptr;
  return whole;
}

// Nodes mostly have the same certificates, and only one of them posts notices.
void add_warnings_of(object& whole, const object& part) {
  array& certificates = whole["certificates"].as_array();
  for (const value& each : part.at("certificates").as_array()) {
    const auto thumbprint_of = [](const value& one) { return text_in(one, "thumbprint"); };
    if (std::ranges::count(certificates, thumbprint_of(each), thumbprint_of) == 0) {
      certificates.push_back(each);
    }
  }
  if (!part.at("notice_failure").is_null()) whole["notice_failure"] = part.at("notice_failure");
}

}  // namespace

object merge(const Call& call, const NodeAnswers& answers) {
  const std::string& subject = call.path[1];
  if (subject == "jobs" || call.method == "POST") return merge_jobs(answers);
  if (subject == "causes") return merge_causes(answers);
  if (subject == "routing") return merge_routing(answers);
  if (subject == "trends") return merge_trends(answers);
  return merge_pages(call, answers);
}

object merge_status(const NodeAnswers& answers) {
  object whole = body_of(answers.front());
  array nodes;
  array endpoints;
  array jobs;
  store::EndpointNames unserved;
  for (const NodeAnswer& answer : answers) {
    unserved.insert(answer.node.configured.begin(), answer.node.configured.end());
  }
  for (const NodeAnswer& answer : answers) {
    object part = answer.is_success() ? body_of(answer) : object{{"healthy", false}};
    array names;
    if (answer.is_success()) {
      for (value& endpoint : part["endpoints"].as_array()) {
        endpoint.as_object()["node"] = answer.node.address;
        unserved.erase(std::string(text_in(endpoint, "stored_as")));
        names.push_back(endpoint.at("name"));
      }
      for (value& job : part["jobs"].as_array()) job.as_object()["id"] = part_id(answer, job);
      append(endpoints, part["endpoints"]);
      append(jobs, part["jobs"]);
      if (&answer != &answers.front()) {
        add_counts_of(whole, part, {"connections", "inbound_sequences", "outbound_sequences"});
        add_warnings_of(whole, part);
      }
    }
    if (part["healthy"] == false) whole["healthy"] = false;
    nodes.push_back(object{{"address", answer.node.address},
                           {"url", part["url"]},
                           {"state", !answer.is_success()  ? "silent"
                                     : answer.node.leaving ? "leaving"
                                                           : "serving"},
                           {"healthy", part["healthy"]},
                           {"store", part["store"]},
                           {"reload_failure", part["reload_failure"]},
                           {"endpoints", std::move(names)}});
  }
  std::ranges::sort(endpoints, {}, [](const value& one) { return text_in(one, "name"); });
  std::ranges::sort(nodes, {}, [](const value& one) { return text_in(one, "address"); });
  if (!unserved.empty()) whole["healthy"] = false;
  whole["endpoints"] = std::move(endpoints);
  whole["jobs"] = std::move(jobs);
  whole["nodes"] = std::move(nodes);
  whole["unserved"] = array(unserved.begin(), unserved.end());
  return whole;
}

std::map<store::Epoch, std::uint64_t> parts_of_job(std::string_view id) {
  std::map<store::Epoch, std::uint64_t> parts;
  for_each_piece(id, '-', [&](std::string_view part) {
    const std::size_t dot = part.find('.');
    const auto epoch = parse_integer<std::int64_t>(part.substr(0, dot));
    const auto job = parse_integer<std::uint64_t>(part.substr(dot + 1));
    if (dot == std::string_view::npos || !epoch || !job) throw Refusal(404, "there is no such job");
    parts.emplace(store::Epoch{*epoch}, *job);
  });
  return parts;
}

}  // namespace rmproxy::admin
