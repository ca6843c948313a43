// Where a server listens, how it is secured, and the limits that it keeps to.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/http.h"
#include "base/time.h"
#include "proxy/net/budget.h"

namespace rmproxy::net {

struct ServerTls {
  std::string certificate_file;  // Empty: no TLS.
  std::string key_file;
  std::string client_ca_file;  // If set, a client certificate is asked for and verified.
  // If set, it stands in for the files: only a client that has it gets in, and none if it is empty.
  std::optional<std::string> shared_key;
};

struct ServerOptions {
  std::string listen;  // "host:port" or "[::1]:port"; port 0 picks a free one.
  ServerTls tls;
  std::size_t max_header_size = 64 << 10;
  std::size_t max_body_size = 64 << 20;
  std::size_t max_connections = 10'000;
  // About the most memory that half-received requests hold; beyond it, they wait their turn.
  std::size_t max_receiving_size = 192 << 20;
  std::shared_ptr<Budget> budget;    // To share with a client. Null: one of budget_size().
  Duration idle_timeout{120'000};    // Between requests.
  Duration request_timeout{30'000};  // For a header, and for a body or response that stalls.
  // Words a refusal made before the handler saw the request. Unset: plain text.
  std::function<http::Response(int status, const std::string& cause, const http::Headers&)> refuse;
  // Sees the head of a request whose body turns out to be large. Given a response, the rest of the
  // body is not kept.
  std::function<std::optional<http::Response>(http::ReceivedRequest)> screen;
};

}  // namespace rmproxy::net
