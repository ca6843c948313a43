// The one place that includes toml++.
#include "proxy/config/node.h"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "base/text.h"

namespace rmproxy::config {
namespace {

Node to_node(std::string_view key, const toml::node& source, const std::string& file_name) {
  Node node{.kind = Node::Kind::scalar,
            .key = std::string(key),
            .origin = file_name.empty()
                          ? ""
                          : fmt::format("{}:{}", file_name, source.source().begin.line)};
  if (const toml::table* table = source.as_table()) {
    node.kind = Node::Kind::table;
    std::vector<std::pair<std::string_view, const toml::node*>> entries;
    for (const auto& [name, value] : *table) entries.emplace_back(name.str(), &value);
    std::ranges::sort(entries, std::less(),
                      [](const auto& entry) { return entry.second->source().begin; });
    for (const auto& [name, value] : entries) {
      node.children.push_back(to_node(name, *value, file_name));
    }
  } else if (const toml::array* list = source.as_array()) {
    node.kind = Node::Kind::list;
    for (const toml::node& item : *list) node.children.push_back(to_node(key, item, file_name));
  } else if (const auto* text = source.as_string()) {
    node.text = trim(text->get());
  } else if (const auto* integer = source.as_integer()) {
    node.text = std::to_string(integer->get());
  } else if (const auto* number = source.as_floating_point()) {
    node.text = fmt::format("{:#}", number->get());
  } else {
    std::ostringstream out;
    out << toml::toml_formatter(source);
    node.text = out.str();
  }
  return node;
}

}  // namespace

const Node& Node::operator[](std::string_view child_key) const {
  static const Node absent;
  const auto child = std::ranges::find(children, child_key, &Node::key);
  return child == children.end() ? absent : *child;
}

Result<Node> parse_toml(std::string_view text, const std::string& file_name) {
  try {
    return to_node("", toml::parse(text), file_name);
  } catch (const toml::parse_error& error) {
    return Error{fmt::format(
        "{}:{}: {}\n  The file must be TOML in UTF-8, with text in quotes: \"60s\", 'C:\\data'.",
        file_name, error.source().begin.line, error.description())};
  }
}

std::string toml_string(std::string_view text) {
  const toml::value<std::string> value{std::string(text)};
  std::ostringstream out;
  out << toml::toml_formatter(value, toml::format_flags::allow_unicode_strings);
  return out.str();
}

}  // namespace rmproxy::config
