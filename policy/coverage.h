// Sums of the parts that policies protect.
#pragma once

#include "policy/protection.h"

namespace rmproxy::policy {

// Of an operation's messages.
struct ExchangeCoverage {
  bool operator==(const ExchangeCoverage&) const = default;

  Coverage request;
  Coverage response;  // Faults too.
};

// Headers end up sorted and each named once, so that equal sets compare equal.
void include(Parts& parts, const Parts& more);
void include(Coverage& coverage, const Coverage& more);

}  // namespace rmproxy::policy
