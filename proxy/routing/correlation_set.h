// A correlation set, as in BPEL: the properties whose values tie a reply to its request.
#pragma once

#include <string>

#include "base/result.h"
#include "proxy/soap/message.h"

namespace rmproxy::routing {

class CorrelationSet {
 public:
  virtual ~CorrelationSet() = default;

  // Whether every property of the set has an alias for this type of message.
  virtual bool applies_to(const soap::QName& type) const = 0;
  // The values in one line, such as: order_id="42". Two lines are equal only if the values are.
  // The error names the property that is missing.
  virtual Result<std::string> values_of(const soap::Message& message) const = 0;
};

}  // namespace rmproxy::routing
