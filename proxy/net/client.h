// An HTTP/1.1 client that keeps connections alive, with targets that do so too.
//
// Promise: it never sends a request twice, and a failure says whether the target can have acted.
#pragma once

#include <functional>
#include <memory>

#include "base/http.h"
#include "base/result.h"
#include "proxy/net/loop.h"

namespace rmproxy::net {

using Exchanged = Result<http::ReceivedResponse, http::Failure>;

struct ClientOptions {
  std::size_t max_header_size = 64 << 10;
  std::size_t max_body_size = 64 << 20;
  Duration connect_timeout{10'000};
  // How long an idle connection must stay open to show that the target is not closing it. Not a
  // round number, which a target's own idle timeout would be.
  Duration reuse_trial{70};
};

class Client {
 public:
  Client(Loop& loop, ClientOptions options);
  // Gives up the exchanges under way, whose `done` then never runs.
  ~Client();

  // Call on the main loop. `done` runs once, later, on the connection's thread.
  void send(http::Request request, std::function<void(Exchanged)> done);

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

// One blocking exchange, for commands and start-up.
Exchanged fetch(http::Request request, ClientOptions options = {});

// Whether the files that `transport` names can be used.
Result<> check_transport(const http::Transport& transport);

}  // namespace rmproxy::net
