// What a server gives its handler with each request.
#pragma once

#include <functional>
#include <memory>

#include "base/http.h"

namespace rmproxy::net {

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

// Called on the connection's thread, which need not be the main loop's.
using RequestHandler = std::function<void(http::ReceivedRequest, std::shared_ptr<Responder>)>;

}  // namespace rmproxy::net
