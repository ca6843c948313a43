#include "proxy/routing/correlation_set.h"

#include <fmt/core.h>

#include <algorithm>

namespace rmproxy::routing {

CorrelationSet::CorrelationSet(std::vector<std::string> properties)
    : properties_(std::move(properties)) {
  std::ranges::sort(properties_);
}

bool CorrelationSet::applies_to(const Reading& reading) const {
  return std::ranges::any_of(
      properties_, [&](const std::string& name) { return reading.find(name) != nullptr; });
}

Result<std::string> CorrelationSet::values_in(const Reading& reading) const {
  std::string values;
  for (const std::string& name : properties_) {
    const Reading::Property* property = reading.find(name);
    if (property == nullptr) {
      return Error{fmt::format("property {} has no alias for {}", name,
                               reading.type.empty() ? "an empty Body" : reading.type)};
    }
    if (!property->value) {
      return Error{
          fmt::format("property {} is missing: {}", name, property->value.error().message)};
    }
    values.append(values.empty() ? "" : " ").append(assignment(name, *property->value));
  }
  return values;
}

}  // namespace rmproxy::routing
