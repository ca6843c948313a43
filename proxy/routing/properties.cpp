#include "proxy/routing/properties.h"

#include <fmt/core.h>

#include <algorithm>

namespace rmproxy::routing {
namespace {

// Values are kept in memory, in indexes and in the causes that operators read.
constexpr std::size_t max_value_size = 1024;

Result<std::string> value_at(const XPath& path, const Tree& tree) {
  Result<std::string> value = path.select(tree);
  if (value && value->empty()) value = Error{"is empty"};
  if (value && value->size() > max_value_size) {
    value = Error{fmt::format("is longer than {} bytes", max_value_size)};
  }
  return value ? value : Error{path.text() + ' ' + value.error().message};
}

}  // namespace

std::string type_of(const QName& element) {
  return element.ns.empty() ? element.name : element.ns + '#' + element.name;
}

Result<std::string> parse_type(std::string_view text, const Namespaces& namespaces) {
  QName element{.name = std::string(text)};
  if (const std::size_t hash = text.rfind('#'); hash != std::string_view::npos) {
    element = {std::string(text.substr(0, hash)), std::string(text.substr(hash + 1))};
  } else if (const std::size_t colon = text.find(':'); colon != std::string_view::npos) {
    const auto declared = namespaces.find(text.substr(0, colon));
    if (declared == namespaces.end()) {
      return Error{fmt::format(R"([namespaces] does not declare the prefix of "{}"; declare it, )"
                               R"(or write the type as "namespace#Name")",
                               text)};
    }
    element = {declared->second, std::string(text.substr(colon + 1))};
  }
  if (element.name.empty() || element.name.find_first_of(" :/*{}[]@,") != std::string::npos) {
    return Error{fmt::format(R"("{}" is not the name of an element, such as "o:Submit")", text)};
  }
  return type_of(element);
}

const Reading::Property* Reading::find(std::string_view name) const {
  const auto found = std::ranges::find(properties, name, &Property::name);
  return found == properties.end() ? nullptr : &*found;
}

std::string assignment(std::string_view name, std::string_view value) {
  std::string text = std::string(name) + "=\"";
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text += '"';
}

Result<> Properties::add_alias(const std::string& property, const std::string& type, XPath path) {
  if (has_alias(property, type)) return Error{"there is already an alias for " + type};
  for (const Token& token : path.tokens()) {
    if (token.kind == Token::Kind::variable && token.text != "header") {
      return Error{fmt::format("${} is unknown; an alias has only $header", token.text)};
    }
  }
  by_type_[type].push_back({property, std::move(path)});
  return {};
}

bool Properties::has_alias(std::string_view property, const std::string& type) const {
  const auto aliases = by_type_.find(type);
  return aliases != by_type_.end() &&
         std::ranges::count(aliases->second, property, &Alias::property) != 0;
}

Properties Properties::only(const std::vector<std::string>& properties) const {
  Properties chosen;
  for (const auto& [type, aliases] : by_type_) {
    for (const Alias& alias : aliases) {
      if (std::ranges::count(properties, alias.property) != 0) {
        chosen.by_type_[type].push_back(alias);
      }
    }
  }
  return chosen;
}

std::shared_ptr<const Reading> Properties::read(const QName& element,
                                                const soap::Payload& payload) const {
  auto reading = std::make_shared<Reading>(Reading{.type = type_of(element)});
  if (const auto aliases = by_type_.find(reading->type); aliases != by_type_.end()) {
    const Tree tree(payload);
    for (const Alias& alias : aliases->second) {
      reading->properties.push_back({alias.property, value_at(alias.path, tree)});
    }
  }
  return reading;
}

}  // namespace rmproxy::routing
