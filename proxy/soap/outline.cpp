#include "proxy/soap/outline.h"

#include <set>

namespace rmproxy::soap {

const Outline::Node Element::absent;

std::string Outline::unused_prefix(std::string_view stem) const {
  std::set<std::string_view> used;
  for (const Binding& binding : bindings) used.insert(binding.prefix);
  std::string prefix(stem);
  for (int n = 1; used.contains(prefix); ++n) prefix = std::string(stem) + std::to_string(n);
  return prefix;
}

std::span<const Attribute> Element::attributes() const {
  if (!*this) return {};
  return std::span(outline_->attributes).subspan(node().attributes.begin, node().attributes.size());
}

std::optional<std::string_view> Element::attribute(std::string_view uri,
                                                   std::string_view local) const {
  for (const Attribute& candidate : attributes()) {
    if (candidate.name.local == local && candidate.name.ns == uri) return trim(value_of(candidate));
  }
  return std::nullopt;
}

Element Element::first_child() const {
  return node().after > index_ + 1 ? Element(*outline_, index_ + 1) : Element();
}

Element Element::child(std::string_view uri, std::string_view local) const {
  for (const Element candidate : children()) {
    if (candidate.is(uri, local)) return candidate;
  }
  return {};
}

Element Element::child_named(std::string_view local) const {
  for (const Element candidate : children()) {
    if (candidate.name() == local) return candidate;
  }
  return {};
}

std::span<const Binding> Element::bindings() const {
  if (!*this) return {};
  return std::span(outline_->bindings).subspan(node().bindings.begin, node().bindings.size());
}

std::vector<Binding> Element::inherited_bindings() const {
  std::set<std::string_view> declared;
  for (const Binding& own : bindings()) declared.insert(own.prefix);
  std::vector<Binding> inherited;
  for (Element ancestor = parent(); ancestor; ancestor = ancestor.parent()) {
    for (const Binding& binding : ancestor.bindings()) {
      if (declared.insert(binding.prefix).second) inherited.push_back(binding);
    }
  }
  if (!declared.contains("")) inherited.emplace_back();
  return inherited;
}

QName Element::resolve(std::string_view qualified) const {
  const std::size_t colon = qualified.find(':');
  const bool prefixed = colon != std::string_view::npos;
  const std::string_view wanted = prefixed ? qualified.substr(0, colon) : "";
  const std::string local(prefixed ? qualified.substr(colon + 1) : qualified);
  for (Element scope = *this; scope; scope = scope.parent()) {
    for (const Binding& binding : scope.bindings()) {
      if (binding.prefix == wanted) return {std::string(binding.uri), local};
    }
  }
  return {"", local};
}

}  // namespace rmproxy::soap
