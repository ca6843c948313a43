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
#include "proxy/net/loop.h"

namespace rmproxy::net {

using Exchanged = Result<http::ReceivedResponse, http::Failure>;
// An answer's part of the memory budget, or null. Other answers may be waiting for it to go, so
// keep it only for work that waits for no peer.
using Held = std::shared_ptr<Budget::Share>;

struct ClientOptions {
  std::size_t max_header_size = 64 << 10;
  std::size_t max_body_size = 64 << 20;
  Duration connect_timeout{10'000};
  // How long an idle connection must stay open to show that the target is not closing it. Not a
  // round number, which a target's own idle timeout would be.
  Duration reuse_trial{70};
  std::shared_ptr<Budget> budget;  // Null: answers never wait.
  // How long an answer may wait for the budget, or keep others waiting, before it goes on into a
  // file. Well short of the time after which a target gives up on a reader.
  Duration overflow_after{2'000};
};

class Client {
 public:
  Client(Loop& loop, ClientOptions options);
  // Gives up the exchanges under way, whose `done` then never runs.
  ~Client();

  // Call on the main loop. `done` runs once, later, on the connection's thread.
  void send(http::Request request, std::function<void(Exchanged)> done);
  void send_holding(http::Request request, std::function<void(Exchanged, Held)> done);

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

// One blocking exchange, for commands and start-up.
Exchanged fetch(http::Request request, ClientOptions options = {});

// Whether the files that `transport` names can be used.
Result<> check_transport(const http::Transport& transport);

}  // namespace rmproxy::net
