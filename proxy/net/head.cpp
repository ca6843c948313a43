// Start lines and header fields as text.
#include "proxy/net/head.h"

#include <boost/beast/http/status.hpp>

#include "base/log.h"
#include "proxy/net/socket.h"

namespace rmproxy::net {
namespace {

constexpr ByteSet forbidden_in_name([](unsigned char c) {
  return c <= ' ' || c >= 0x7f ||
         std::string_view(R"x("(),/:;<=>?@[\]{})x").find(static_cast<char>(c)) !=
             std::string_view::npos;
});
constexpr ByteSet forbidden_in_value([](unsigned char c) {
  return (c < ' ' && c != '\t') || c == 0x7f;
});

void write_field(std::string& out, std::string_view name, std::string_view value) {
  if (name.empty() || forbidden_in_name.any_in(name) || forbidden_in_value.any_in(value)) {
    log::warning({}, "left out the HTTP header '{}': it holds a character that HTTP forbids", name);
    return;
  }
  append(out, name, ": ", value, "\r\n");
}

void write_fields(std::string& out, const http::Headers& headers, std::string_view except) {
  for (const auto& [name, value] : headers) {
    if (!http::is_hop_by_hop(name) && !equal_ignoring_case(name, except))
      write_field(out, name, value);
  }
}

void write_length(std::string& out, std::size_t size) {
  append(out, "Content-Length: ", std::to_string(size), "\r\n");
}

void write_proxy_authorization(std::string& out, const http::Transport& transport) {
  if (transport.proxy_authorization.empty()) return;
  write_field(out, "Proxy-Authorization", transport.proxy_authorization);
}

}  // namespace

bool may_have_body(int status) { return status != 204 && status != 304; }

void write_response_head(std::string& out, const http::Response& response,
                         std::string_view connection) {
  namespace beast_http = boost::beast::http;
  const auto reason = beast_http::obsolete_reason(
      beast_http::int_to_status(static_cast<unsigned>(response.status)));
  append(out, response_opening, std::to_string(response.status), " ", reason, "\r\n");

  const std::size_t size = size_of(response.body);
  // Some stacks look for an envelope in any response that has a type.
  write_fields(out, response.headers, size == 0 && response.status == 202 ? "Content-Type" : "");
  if (may_have_body(response.status)) write_length(out, size);
  if (!connection.empty()) write_field(out, "Connection", connection);
  out.append("\r\n");
}

void write_request_head(std::string& out, const http::Request& request) {
  const Url& url = *request.url;
  const bool to_proxy = request.transport && request.transport->proxy && !url.tls;
  append(out, request.method, " ");
  if (to_proxy) append(out, "http://", url.authority);
  append(out, url.target, " HTTP/1.1\r\n");

  write_field(out, "Host", url.authority);
  if (to_proxy) write_proxy_authorization(out, *request.transport);
  write_fields(out, request.headers, "Host");
  const std::size_t size = size_of(request.body);
  const std::string_view method = request.method;
  if (size > 0 || (method != "GET" && method != "HEAD")) write_length(out, size);
  out.append("\r\n");
}

void write_connect_head(std::string& out, const http::Request& request) {
  const std::string target = host_and_port(request.url->host, request.url->port);
  append(out, "CONNECT ", target, " HTTP/1.1\r\n");
  write_field(out, "Host", target);
  write_proxy_authorization(out, *request.transport);
  out.append("\r\n");
}

}  // namespace rmproxy::net
