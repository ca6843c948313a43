// Logins that belong to a connection rather than to a request, as NTLM's does.
#pragma once

#include <algorithm>
#include <string_view>

#include "base/http.h"

namespace rmproxy::http {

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
