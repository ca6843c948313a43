// What a bearer token says of its user. Only the target checks whether that is true.
#pragma once

#include <string>
#include <string_view>

namespace rmproxy::security {

// The issuer and subject that an Authorization header claims. Empty unless it holds a readable JWT.
std::string user_claimed_in(std::string_view authorization);

}  // namespace rmproxy::security
