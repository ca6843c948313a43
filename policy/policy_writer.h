// Writes Terms as a WS-Policy, in the forms that WCF writes and that CXF and Metro also read.
#pragma once

#include <string>
#include <string_view>

#include "policy/publish.h"

namespace rmproxy::policy {

// A wsp:Policy element with this wsu:Id, or nothing if the policy would be empty.
std::string write_policy(const Publication& publication, std::string_view id);

}  // namespace rmproxy::policy
