// A correlation set, as in BPEL: the properties whose values tie a message to an earlier one.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "proxy/routing/properties.h"

namespace rmproxy::routing {

class CorrelationSet {
 public:
  explicit CorrelationSet(std::vector<std::string> properties);

  const std::vector<std::string>& properties() const { return properties_; }
  bool operator==(const CorrelationSet&) const = default;

  // Whether any of its properties has an alias for that type of message.
  bool applies_to(const Reading& reading) const;
  // The values in one line, such as: order_id="42". Two lines are equal only if the values are.
  // The error names the property that is missing.
  Result<std::string> values_in(const Reading& reading) const;

 private:
  std::vector<std::string> properties_;  // Sorted, so that their order in a file does not count.
};

}  // namespace rmproxy::routing
