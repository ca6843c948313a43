// Logins that belong to a connection rather than to a request, as NTLM's does.
#pragma once

#include <algorithm>
#include <string_view>

#include "base/http.h"

namespace rmproxy::http {

// Names the caller's connection in each request on it, from the first that logs in. It counts as
// hop-by-hop, so no caller can send it and no target gets it.
inline constexpr std::string_view tie_header = "Rmproxy-Connection";

inline bool logs_connection_in(const Headers& request) {
  return std::ranges::any_of(request, [](const Header& header) {
    if (!equal_ignoring_case(header.name, "Authorization")) return false;
    const std::string_view value = header.value;
    const std::string_view scheme = value.substr(0, value.find_first_of(" \t"));
    return equal_ignoring_case(scheme, "NTLM") || equal_ignoring_case(scheme, "Negotiate") ||
           equal_ignoring_case(scheme, "Kerberos") || equal_ignoring_case(scheme, "Nego2");
  });
}

}  // namespace rmproxy::http
