#include "proxy/config/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "proxy/routing/filter.h"

namespace rmproxy::config {
namespace {

// Prefixes and properties stand in XPath, so they must be names there.
Result<> check_xpath_name(const std::string& name) {
  const auto is_letter = [](unsigned char c) { return c >= 0x80 || std::isalpha(c) || c == '_'; };
  const auto is_allowed = [&](unsigned char c) {
    return is_letter(c) || std::isdigit(c) != 0 || c == '-';
  };
  if (!name.empty() && is_letter(name[0]) && std::ranges::all_of(name, is_allowed)) return {};
  return Error{R"(a name starts with a letter, and has only letters, digits, "-" and "_")"};
}

class VocabularyReader {
 public:
  VocabularyReader(Findings& findings, std::vector<core::ShownSetting>& shown)
      : findings_(findings), shown_(shown) {}

  Vocabulary read(const Node& root) {
    for (const Node& node : entries_of(root["namespaces"], "namespaces")) {
      if (report(node, "namespaces", add_namespace(node))) show("namespaces", node);
    }
    for (const Node& property : entries_of(root["property"], "property.NAME")) {
      const std::string title = "property." + property.key;
      if (!report(property, "property", add_property(property))) continue;
      for (const Node& alias : property.children) {
        if (report(alias, title, add_alias(property.key, alias))) show(title, alias);
      }
    }
    return std::move(vocabulary_);
  }

 private:
  std::span<const Node> entries_of(const Node& table, std::string_view title) {
    if (table.kind == Node::Kind::table) return table.children;
    findings_.errors.push_back(
        fmt::format("{}: {} must be a table, headed [{}]", table.origin, table.key, title));
    return {};
  }

  bool report(const Node& node, std::string_view title, const Result<>& outcome) {
    if (outcome) return true;
    findings_.errors.push_back(
        fmt::format("{}: [{}] {}: {}", node.origin, title, node.key, outcome.error().message));
    return false;
  }

  void show(const std::string& title, const Node& node) {
    shown_.push_back({title + '.' + node.key, node.text, node.origin});
  }

  Result<> add_namespace(const Node& node) {
    if (node.text.empty()) return Error{R"(needs a namespace, as in o = "urn:example:orders")"};
    vocabulary_.namespaces.emplace(node.key, node.text);
    return check_xpath_name(node.key);
  }

  Result<> add_property(const Node& node) {
    vocabulary_.property_names.push_back(node.key);
    if (node.kind != Node::Kind::table || node.children.empty()) {
      return Error{fmt::format(R"(needs a table [property.{}] with a line for each type of )"
                               R"(message, as in "o:Submit" = "o:id")",
                               node.key)};
    }
    if (routing::is_context_variable(node.key) || node.key == "header") {
      return Error{fmt::format("${} is built in; choose another name", node.key)};
    }
    return check_xpath_name(node.key);
  }

  Result<> add_alias(const std::string& property, const Node& node) {
    if (node.text.empty()) return Error{R"(needs an XPath, such as "o:id")"};
    const Result<std::string> type = routing::parse_type(node.key, vocabulary_.namespaces);
    if (!type) return type.error();
    Result<routing::XPath> path = routing::XPath::compile(node.text, vocabulary_.namespaces);
    if (!path) return path.error();
    return vocabulary_.properties.add_alias(property, *type, std::move(*path));
  }

  Findings& findings_;
  std::vector<core::ShownSetting>& shown_;
  Vocabulary vocabulary_;
};

}  // namespace

Result<> Vocabulary::check_property(const std::string& name) const {
  if (std::ranges::count(property_names, name) != 0) return {};
  if (property_names.empty()) return Error{fmt::format("there is no [property.{}]", name)};
  return Error{fmt::format("there is no [property.{}]; the properties are {}", name,
                           fmt::join(property_names, ", "))};
}

Result<routing::CorrelationSet> Vocabulary::correlation_set(
    const std::vector<std::string>& names) const {
  if (names.empty()) return Error{"is empty; name a property or leave it out"};
  for (const std::string& name : names) {
    if (Result<> known = check_property(name); !known) return known.error();
    if (std::ranges::count(names, name) > 1) return Error{fmt::format("names {} twice", name)};
  }
  return routing::CorrelationSet(names);
}

Vocabulary read_vocabulary(const Node& root, Findings& findings,
                           std::vector<core::ShownSetting>& shown) {
  return VocabularyReader(findings, shown).read(root);
}

}  // namespace rmproxy::config
