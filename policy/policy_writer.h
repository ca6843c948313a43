// Writes Terms as a WS-Policy, in the forms that WCF writes and that CXF and Metro also read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "policy/terms.h"

namespace rmproxy::policy {

struct Publication {
  std::string address;              // Where callers reach the endpoint.
  std::vector<Terms> alternatives;  // The endpoint's policy toward its callers.
  bool rm_is_optional = false;
};

// A wsp:Policy element with this wsu:Id, or nothing if the policy would be empty.
std::string write_policy(const Publication& publication, std::string_view id);

}  // namespace rmproxy::policy
