// Cookies. One that a target sets belongs to the client that it was set for.
#pragma once

#include <string>
#include <string_view>

#include "base/http.h"
#include "proxy/core/runtime/settings.h"

namespace rmproxy::core {

// A jar is a Cookie header's value. Each of these returns whether the response changed it.

// Who is behind the control messages of a sequence, and so whose login a cookie might be.
enum class Clients {
  one,
  several,
  several_with_ones_credentials,
};
// For a control exchange of our own, which carried the caller's cookies in `borrowed`.
bool keep_own_cookies(std::string& jar, const http::Headers& response, std::string_view borrowed,
                      Clients clients);
// For one client. What it is `told` of itself, the jar only follows.
bool keep_cookies_for_client(std::string& jar, const http::Headers& response, bool told);

// A cookie that the request has already stays as it is, unless it is a balancer's.
void add_cookies(http::Headers& request, std::string_view jar);

// Rewrites each Set-Cookie, so that a client sends it to the endpoints that lead to where it was
// meant for, and to no others.
void fit_cookies_to_proxy(http::Headers& response, const Settings& settings,
                          const EndpointSettings& sender, const EndpointSettings& entrance);

}  // namespace rmproxy::core
