// An HTTP/1.1 server with an injected handler.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/http.h"
#include "base/result.h"
#include "proxy/net/loop.h"

namespace rmproxy::net {

class Budget;

// The way back to one request's sender. Usable from any thread.
class Responder {
 public:
  virtual ~Responder() = default;
  // Call once. If the sender has gone, the response is dropped. Never calling it sends a 500.
  virtual void respond(http::Response response) = 0;
  // `handler` runs on the main loop if the sender hangs up, or already has, before respond().
  // One that has only closed its sending side has not.
  virtual void on_hangup(std::function<void()> handler) = 0;
};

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

// What is left of `max_receiving_size` if one whole message must fit on top.
std::size_t budget_size(const ServerOptions& options);

class Server {
 public:
  // Called on the connection's thread, which need not be the main loop's.
  using Handler = std::function<void(http::ReceivedRequest, std::shared_ptr<Responder>)>;

  static Result<std::unique_ptr<Server>> listen(Loop& loop, ServerOptions options, Handler handler);
  // Closes every connection; no handler runs afterwards.
  virtual ~Server() = default;

  virtual std::uint16_t port() const = 0;
  virtual std::size_t connections() const = 0;
  // New connections use these files; on failure the old ones stay.
  virtual Result<> reload_tls(const ServerTls& tls) = 0;
  // Stops accepting, closes idle connections, and closes the others after their response.
  // `done` runs on the main loop when none is left.
  virtual void drain(std::function<void()> done) = 0;
};

}  // namespace rmproxy::net
