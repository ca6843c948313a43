// A message's trail: the subscribers that it has come through, oldest first, as in
// "billing@3fa94c01d2, audit@77b0e1c9aa". The marks tell ours from another proxy's of the same
// name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proxy/core/runtime/runtime.h"

namespace rmproxy::core {

std::string extended(std::string trail, const Endpoint& subscriber);
std::string merged_trails(std::string_view first, std::string_view second);
std::size_t hops_in(std::string_view trail);
std::vector<std::string> own_subscribers_in(const Runtime& runtime, std::string_view trail);

}  // namespace rmproxy::core
