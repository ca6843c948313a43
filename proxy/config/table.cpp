// Applies values to a schema, and words what is wrong with them.
#include "proxy/config/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/text.h"

namespace rmproxy::config {
namespace {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (to_lower(c) == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
    }
  }
  return row.back();
}

// From 0 to 1. Letters that `known` has beyond the length of `word` count for little, since people
// abbreviate: "ack_interval" is close to "acknowledgement_interval".
double unlikeness(std::string_view word, std::string_view known) {
  const double left_out = static_cast<double>(known.size() - std::min(word.size(), known.size()));
  const auto distance = static_cast<double>(edit_distance(word, known));
  return (distance - 0.8 * left_out) / static_cast<double>(std::max<std::size_t>(word.size(), 1));
}

}  // namespace

std::string advice_on_unknown(std::string_view key, const std::vector<std::string_view>& known) {
  if (key == "include") return "belongs at the top of the main file, before any [table]";
  if (const std::string tables = tables_with(key); !tables.empty()) {
    return fmt::format("belongs in {}", tables);
  }
  const std::string_view nearest =
      std::ranges::min(known, {}, [&](std::string_view each) { return unlikeness(key, each); });
  if (unlikeness(key, nearest) <= 0.5) return fmt::format("unknown; did you mean \"{}\"?", nearest);
  return fmt::format("unknown; the keys here are {}", fmt::join(known, ", "));
}

Table::Table(std::string title, Schema schema, const Node& node, Findings& findings,
             const std::vector<std::string_view>& nested)
    : title_(std::move(title)),
      schema_(std::move(schema)),
      origin_(node.origin),
      findings_(findings) {
  if (node.kind != Node::Kind::table) {
    findings_.errors.push_back(
        fmt::format("{}: {} must be a table, headed [{}]", origin_, node.key, title_));
    return;
  }
  for (const Node& child : node.children) {
    if (std::ranges::count(nested, child.key) == 0) set(child, nested);
  }
}

void Table::imply(std::string_view key, std::string text, std::string origin) {
  if (has(key)) return;
  set({.kind = Node::Kind::scalar,
       .key = std::string(key),
       .text = std::move(text),
       .origin = std::move(origin)},
      {});
}

void Table::set(const Node& value, const std::vector<std::string_view>& nested) {
  given_.emplace(value.key, value);
  const auto setting = std::ranges::find(schema_.settings, value.key, &Setting::key);
  if (setting == schema_.settings.end()) {
    std::vector<std::string_view> known = nested;
    for (const Setting& each : schema_.settings) known.push_back(each.key);
    refuse(value.key, advice_on_unknown(value.key, known));
  } else if (const Result<> read = setting->field.read(value); !read) {
    refuse(value.key, read.error().message);
  }
}

std::string Table::text_of(std::string_view key) const {
  const auto value = given_.find(key);
  return value == given_.end() ? "" : value->second.text;
}

std::string Table::finding(std::string_view key, std::string_view cause) const {
  const auto value = given_.find(key);
  const std::string& origin = value == given_.end() ? origin_ : value->second.origin;
  return fmt::format("{}{}[{}] {}: {}", origin, origin.empty() ? "" : ": ", title_, key, cause);
}

void Table::refuse(std::string_view key, std::string_view cause) {
  findings_.errors.push_back(finding(key, cause));
}

void Table::warn(std::string_view key, std::string_view cause) {
  findings_.warnings.push_back(finding(key, cause));
}

void Table::require_with(std::string_view key, std::string_view needed) {
  if (has(key) && !has(needed)) refuse(key, fmt::format("needs {} as well", needed));
}

void Table::show(std::string_view prefix, std::vector<core::ShownSetting>& shown) const {
  for (const Setting& setting : schema_.settings) {
    const auto value = given_.find(setting.key);
    shown.push_back({.name = fmt::format("{}{}", prefix, setting.key),
                     .value = setting.field.show(),
                     .origin = value == given_.end() ? "default" : value->second.origin});
    if (shown.back().value.empty()) shown.back().value = "unset";
  }
}

}  // namespace rmproxy::config
