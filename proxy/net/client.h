// An HTTP/1.1 client that keeps connections alive, with targets that do so too.
//
// Promise: it never sends a request twice, and a failure says whether the target can have acted.
//          Time spent waiting for the memory budget does not count toward a timeout.
#pragma once

#include <functional>
#include <memory>

#include "base/http.h"
#include "base/result.h"
#include "proxy/net/budget.h"
#include "proxy/net/client_options.h"
#include "proxy/net/loop.h"

namespace rmproxy::net {

class Client {
 public:
  Client(Loop& loop, ClientOptions options);
  // Gives up the exchanges under way, whose `done` then never runs.
  ~Client();

  // Call on the main loop. `done` runs once, later, on the connection's thread.
  void send(http::Request request, std::function<void(http::Exchanged)> done);
  void send_holding(http::Request request, std::function<void(http::Exchanged, Held)> done);

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

// One blocking exchange, for commands and start-up.
http::Exchanged fetch(http::Request request, ClientOptions options = {});

// Whether the files that `transport` names can be used.
Result<> check_transport(const http::Transport& transport);

}  // namespace rmproxy::net
