// Reads [namespaces] and [property.NAME]: the words that correlation and routing are written in.
#pragma once

#include <string>
#include <vector>

#include "proxy/config/table.h"
#include "proxy/routing/correlation_set.h"

namespace rmproxy::config {

struct Vocabulary {
  routing::Namespaces namespaces;
  routing::Properties properties;
  std::vector<std::string> property_names;

  Result<> check_property(const std::string& name) const;
  Result<routing::CorrelationSet> correlation_set(const std::vector<std::string>& names) const;
};

Vocabulary read_vocabulary(const Node& root, Findings& findings,
                           std::vector<core::ShownSetting>& shown);

}  // namespace rmproxy::config
