// An HTTP/1.1 server with an injected handler.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "base/result.h"
#include "proxy/net/loop.h"
#include "proxy/net/responder.h"
#include "proxy/net/server_options.h"

namespace rmproxy::net {

// What is left of `max_receiving_size` if one whole message must fit on top.
std::size_t budget_size(const ServerOptions& options);

class Server {
 public:
  using Handler = RequestHandler;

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
