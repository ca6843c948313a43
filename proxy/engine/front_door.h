// The partners' listener: finds what a request is for, and decodes it for the core.
//
// Threads: handle() runs on any connection's thread.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "proxy/core/settings.h"
#include "proxy/core/tickets.h"
#include "proxy/engine/runner.h"
#include "proxy/net/server.h"

namespace rmproxy::engine {

class FrontDoor {
 public:
  FrontDoor(net::Loop& loop, const store::Folder& folder, Runner& runner)
      : loop_(loop), folder_(folder), runner_(runner) {}

  void configure(const core::Settings& settings);
  // Serves one more path, below /rmproxy/. Call before the loop runs.
  void mount(std::string path, net::Server::Handler handler);
  std::string public_url() const { return routes()->public_url; }
  void handle(http::ReceivedRequest request, std::shared_ptr<net::Responder> responder);

  // `use` runs on the main loop. It gets nothing unless the ticket is known and is the sender's
  // own, and an error while the store is down.
  using TicketResult = Result<std::optional<core::TicketStatus>>;
  void look_up_ticket(std::string ticket, const http::ReceivedRequest& request,
                      std::function<void(TicketResult)> use);

 private:
  struct Route {
    std::shared_ptr<const core::EndpointSettings> endpoint;
    core::Side side = core::Side::caller;
  };
  struct Routes {
    std::map<std::string, Route, std::less<>> by_path;
    std::string public_url;
    core::Limits limits;
  };

  std::shared_ptr<const Routes> routes() const;
  void take_message(const Routes& routes, const Route& route, http::ReceivedRequest request,
                    std::shared_ptr<net::Responder> responder);
  void serve_ticket(std::string ticket, const http::ReceivedRequest& request,
                    std::shared_ptr<net::Responder> responder);

  net::Loop& loop_;
  const store::Folder& folder_;
  Runner& runner_;
  std::map<std::string, net::Server::Handler, std::less<>> mounted_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Routes> routes_;
};

}  // namespace rmproxy::engine
