// Message security, for people.
#pragma once

#include <string>

#include "policy/protection.h"

namespace rmproxy::policy {

std::string suite_name(const Suite& suite);  // As WS-SecurityPolicy has it.
std::string binding_name(Binding binding);   // Likewise.

// Each is one line, which is empty for coverage of nothing.
std::string describe(const TokenUse& token);
std::string describe(const Protection& protection);
std::string describe(const Coverage& coverage);

}  // namespace rmproxy::policy
