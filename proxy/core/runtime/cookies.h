// Cookies. One that a target sets belongs to the client that it was set for.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "proxy/core/runtime/settings.h"

namespace rmproxy::core {

using SetCookies = std::span<const std::string>;

// Who is behind the control messages of a sequence, and so whose login a cookie might be.
enum class Clients { one, several, several_with_ones_credentials };

// A jar is a Cookie header's value. Each of these two returns whether it changed.
// For a control exchange of our own, which carried the caller's cookies in `borrowed`.
bool keep_own_cookies(std::string& jar, SetCookies set, std::string_view borrowed, Clients clients);
// For one client. What it is `told` of itself, the jar only follows.
bool keep_cookies_for_client(std::string& jar, SetCookies set, bool told);

// A cookie among `own` stays as it is, unless it is a balancer's.
std::string with_cookies(std::string_view own, std::string_view jar);

// Adds each to a reply's `headers`, rewritten so that a client sends it to the endpoints that lead
// to where it was meant for, and to no others.
void pass_cookies_on(std::string& headers, SetCookies set, const Settings& settings,
                     const EndpointSettings& sender, const EndpointSettings& entrance);

}  // namespace rmproxy::core
