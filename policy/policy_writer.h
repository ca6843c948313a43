// Writes Terms as a WS-Policy, in the forms that WCF writes and that CXF and Metro also read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policy/coverage.h"
#include "policy/terms.h"

namespace rmproxy::policy {

struct Publication {
  std::string address;              // Where callers reach the endpoint.
  std::vector<Terms> alternatives;  // The endpoint's policy toward its callers.
  bool rm_is_optional = false;
  ExchangeCoverage messages;  // Of every operation.
  std::string certificate;    // The service's, in base64; empty if callers need none.
};

// A wsp:Policy element with this wsu:Id, or nothing if the policy would be empty.
std::string write_policy(const Publication& publication, std::string_view id);
// Likewise for one of the publication's `messages`.
std::string write_message_policy(const Publication& publication, const Coverage& coverage,
                                 std::string_view id);

}  // namespace rmproxy::policy
