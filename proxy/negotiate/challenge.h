// Reads the Negotiate and NTLM schemes in HTTP's headers.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/http.h"
#include "proxy/security/credentials.h"

namespace rmproxy::negotiate {

std::string_view name_of(security::Scheme scheme);

// The decoded token after `scheme` in a header called `name`. Empty if the scheme stands alone.
std::optional<std::string> token_in(const http::Headers& headers, std::string_view name,
                                    std::string_view scheme);
// What a 401 asks for, if that is a Windows login and Basic would not do.
std::optional<security::Scheme> scheme_asked_by(const http::Exchanged& exchanged);

}  // namespace rmproxy::negotiate
