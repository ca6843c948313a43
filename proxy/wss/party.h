// Our side of a secured link: the policy, and the keys that the operator gave for it.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "policy/protection.h"
#include "proxy/security/credentials.h"
#include "proxy/wss/certificates.h"
#include "proxy/wss/token_supply.h"

namespace rmproxy::wss {

struct OperationCoverage {
  policy::Coverage request;
  policy::Coverage response;  // Faults too.
};

struct Party {
  const OperationCoverage& coverage_of(std::string_view request_action) const {
    const auto found = operations.find(request_action);
    return found == operations.end() ? other_operations : found->second;
  }

  policy::Protection protection;
  // By the request's action. Each includes protection.coverage.
  std::map<std::string, OperationCoverage, std::less<>> operations;
  OperationCoverage other_operations;  // All that any operation asks.

  std::optional<Identity> identity;
  std::optional<Certificate> partner;  // The target's.
  Authorities authorities;             // For callers' certificates.
  security::UserAndPassword login;
  std::shared_ptr<TokenSupply> tokens;  // Null unless the policy has a TokenUse.
  std::string answers_at;  // Where a duplex target posts its answers about contexts. Else empty.

  Duration clock_tolerance = std::chrono::minutes(5);
  Duration context_lifetime = std::chrono::hours(15);  // Of those that we issue.
  // Where the policy has EncryptSignature, CXF wants that even of endorsing signatures, and even if
  // nothing else is encrypted.
  bool encrypts_all_signatures = false;
  bool sends_uses_sequence_str = true;  // WCF demands that header, and CXF refuses it.
};

}  // namespace rmproxy::wss
