// Writes the heads of HTTP messages, with their framing.
//
// Promise: a header that could break out of its line is left out, with a warning in the log.
#pragma once

#include <string>
#include <string_view>

#include "base/http.h"

namespace rmproxy::net {

bool may_have_body(int status);

// How every response starts.
inline constexpr std::string_view response_opening = "HTTP/1.1 ";

// `connection` is the Connection header's value, or empty for none.
void write_response_head(std::string& out, const http::Response& response,
                         std::string_view connection);
void write_request_head(std::string& out, const http::Request& request);
// Asks the request's outbound proxy for a tunnel.
void write_connect_head(std::string& out, const http::Request& request);

}  // namespace rmproxy::net
