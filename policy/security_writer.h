// Writes message security as WS-SecurityPolicy, in the shape that WCF publishes. The markup uses
// the prefixes "wsp" and "sp", which the caller binds.
#pragma once

#include <string>
#include <string_view>

#include "policy/protection.h"

namespace rmproxy::policy {

std::string_view security_namespace(Generation generation);  // For "sp".

// An assertion around its nested policy.
std::string nest(std::string_view name, std::string_view content, std::string_view attributes = "");

std::string write_protection(const Protection& protection, bool http_basic = false);
std::string write_coverage(const Coverage& coverage);

}  // namespace rmproxy::policy
