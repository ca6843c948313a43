// The partners' listener: finds what a request is for and who it is from, and decodes it for the
// core.
//
// Threads: handle() runs on any connection's thread.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "proxy/core/destination/tickets.h"
#include "proxy/engine/runner.h"
#include "proxy/net/resolver.h"
#include "proxy/net/server.h"

namespace rmproxy::engine {

// What a request needs the owner of. With neither, any node of a cluster can answer it.
struct Concern {
  std::string endpoint;
  std::string ticket;
};

class FrontDoor {
 public:
  FrontDoor(net::Loop& loop, const store::Folder& folder, Runner& runner)
      : loop_(loop), folder_(folder), runner_(runner), resolver_(loop) {}

  void configure(const std::shared_ptr<const core::Settings>& settings);
  // Serves one more path, below /rmproxy/. Call before the loop runs.
  struct Service {
    net::Server::Handler handle;
    std::function<std::string(const http::ReceivedRequest&)> ticket_in;  // Empty if it has none.
  };
  void mount(std::string path, Service service);
  Concern concern_of(const http::ReceivedRequest& request) const;
  std::string public_url() const { return routes()->settings->public_url; }
  void handle(http::ReceivedRequest request, std::shared_ptr<net::Responder> responder);
  // The refusal of a request, if its head is enough to tell.
  std::optional<http::Response> screen(http::ReceivedRequest head) const;

  // `use` runs on the main loop. It gets nothing unless the ticket is known and is the sender's
  // own, and a fault if its endpoint does not admit the sender or while the store is down.
  using TicketResult = Result<std::optional<core::TicketStatus>, soap::Fault>;
  void look_up_ticket(std::string ticket, const http::ReceivedRequest& request, bool collects_reply,
                      std::function<void(TicketResult)> use);

 private:
  struct Route {
    std::shared_ptr<const core::EndpointSettings> endpoint;
    core::Side side = core::Side::caller;
  };
  struct Routes {
    std::unordered_map<std::string, Route, TextHash, std::equal_to<>> by_path;
    std::shared_ptr<const core::Settings> settings;
  };
  // A message on its way to the core.
  struct Posting {
    std::shared_ptr<const Routes> routes;
    const Route* route;
    http::ReceivedRequest request;
    std::shared_ptr<net::Responder> responder;
    bool from_target = false;
  };

  std::shared_ptr<const Routes> routes() const;
  // Whether the keys for its JWT have to be fetched first. Starts a fetch that need not be awaited.
  bool lacks_keys(const Route& route, const http::ReceivedRequest& request) const;
  void serve(Posting&& posting);
  static bool must_identify(const Routes& known, const http::ReceivedRequest& request);
  void dispatch(std::shared_ptr<const Routes> known, http::ReceivedRequest&& request,
                std::shared_ptr<net::Responder> responder);
  void take_callback(Posting&& posting);
  bool has_room_to_await_worker(const http::ReceivedRequest& request, net::Responder& responder);
  void take(Posting&& posting);
  void take_bare_login(Posting&& posting);
  void take_message(Posting&& posting);
  Result<core::Peer, soap::Fault> ticket_holder(const std::string& endpoint,
                                                http::ReceivedRequest request);
  bool awaits_keys(const std::string& endpoint, const http::ReceivedRequest& request,
                   std::function<void()> then) const;
  void serve_ticket(std::string ticket, const http::ReceivedRequest& request,
                    std::shared_ptr<net::Responder> responder);

  net::Loop& loop_;
  const store::Folder& folder_;
  Runner& runner_;
  channel::Channel& channel_ = runner_.wire().channel();
  net::Resolver resolver_;
  std::atomic<std::size_t> awaiting_workers_ = 0;  // In bytes.
  std::map<std::string, Service, std::less<>> mounted_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Routes> routes_;
};

}  // namespace rmproxy::engine
