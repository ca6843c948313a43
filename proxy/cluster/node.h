// One proxy of a cluster. It takes any request, and serves it or relays it to the owner.
//
// Promise: a request is relayed once at most, and again only if that node certainly did not take
//          it. While it has no owner it waits a little, and then gets a fault that allows a retry.
// Threads: the main loop, but for route().
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "proxy/cluster/leases.h"
#include "proxy/cluster/relay.h"
#include "proxy/engine/front_door.h"

namespace rmproxy::cluster {

class Node final : public engine::Tenancy {
 public:
  // Null if the store is not shared.
  static Result<std::unique_ptr<Node>> create(net::Loop& loop, const Options& options);
  Node(net::Loop& loop, const Options& options);

  void attach(engine::Runner& runner, engine::FrontDoor& door) override;
  void configure(const core::Settings& settings) override;
  Result<std::unique_ptr<store::Database>> open() override { return leases_.open(); }
  void on_enrolled(const store::Snapshot& snapshot) override;
  void on_failed() override { leases_.on_failed(); }
  bool serves(std::string_view endpoint) const override {
    return leases_.served().contains(endpoint);
  }
  void route(http::ReceivedRequest request, std::shared_ptr<net::Responder> responder) override;
  void leave(std::function<void()> done) override;

  // These serve operators' calls, which concern several nodes.
  store::Epoch epoch() const { return leases_.epoch(); }
  const store::Roster& roster() const { return leases_.roster(); }
  const store::Member* holder_of(std::string_view endpoint) const;
  void answer_operators(net::Server::Handler handler) { operators_ = std::move(handler); }
  void ask(const store::Member& member, const http::ReceivedRequest& request,
           std::function<void(Relayed)> done);

 private:
  struct Journey;
  using JourneyPtr = std::shared_ptr<Journey>;

  std::string address_as_seen(const std::string& own_ip) const;
  void on_change();
  bool is_open_for(std::string_view endpoint) const;
  bool can_take(std::string_view endpoint, bool is_for_ticket) const;
  void find_endpoint(const JourneyPtr& journey, const std::string& ticket);
  void send_on(const JourneyPtr& journey);
  void relay(const JourneyPtr& journey, const store::Member& owner);
  void park(const JourneyPtr& journey);
  bool on_relayed(Sender sender, http::ReceivedRequest& request,
                  const std::shared_ptr<net::Responder>& responder);

  net::Loop& loop_;
  engine::Runner* runner_ = nullptr;
  engine::FrontDoor* door_ = nullptr;
  net::Server::Handler operators_;
  std::string given_address_;
  std::string host_;
  std::uint16_t port_ = 0;
  Duration longest_exchange_{};

  mutable std::mutex mutex_;
  EndpointNames open_;  // Those whose requests go to our own front door.

  std::vector<JourneyPtr> parked_;
  net::Timer retry_;
  net::Timer lingering_;
  Relay relay_;
  Leases leases_;
};

}  // namespace rmproxy::cluster
