// What a partner could change about an assertion that we cannot honour.
#pragma once

#include <string_view>

namespace rmproxy::policy {

// Empty if we know of nothing.
std::string_view remedy_for(std::string_view assertion);

}  // namespace rmproxy::policy
