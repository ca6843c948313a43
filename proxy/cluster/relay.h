// Carries requests between nodes, over a listener of their own. Its TLS has a shared key, a secret
// that only the database's users know, so nodes need no certificates.
//
// Promise: a request is handled at most once, by the epoch that it was meant for, and a miss says
//          whether it may have been.
// Threads: the main loop.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "proxy/net/client.h"
#include "proxy/net/server.h"
#include "proxy/net/tie.h"
#include "proxy/options/options.h"
#include "store/shared_database.h"

namespace rmproxy::cluster {

enum class Sender { partner, ticket_holder, operator_call, hangup, untie };
enum class Miss { not_taken, outcome_unknown };
using Relayed = Result<http::Response, Miss>;

class Relay {
 public:
  // False, without a response, if the request is not for this node just now.
  using Handler =
      std::function<bool(Sender, http::ReceivedRequest&, const std::shared_ptr<net::Responder>&)>;
  using Serial = std::uint64_t;

  Relay(net::Loop& loop, const Options& options, Handler handler);
  Result<std::uint16_t> listen(const std::string& address, const Options& options);

  void enrol(store::Epoch epoch, const std::string& secret);
  // Gives up on what was sent to nodes that are no longer there.
  void follow(const store::Roster& roster);

  // `done` runs once, later.
  Serial send(const store::Member& to, Sender sender, const http::ReceivedRequest& request,
              Duration timeout, std::function<void(Relayed)> done);
  void pass_on_hangup(Serial serial);

 private:
  class WayBack;
  struct Sent {
    store::Member to;
    std::function<void(Relayed)> done;
    std::string tie;
  };
  struct Peer {
    std::map<Serial, std::weak_ptr<WayBack>> open;
    std::set<Serial> early_hangups;  // They overtook their request, or crossed its response.
    // For its callers who have logged in, until it says that their connections have ended.
    std::map<std::string, std::shared_ptr<net::Tie>> ties;
  };

  void finish(Serial serial, Relayed outcome);
  void pass_on_end_of(const std::string& tie, const store::Member& to);
  void receive(const http::ReceivedRequest& outer, std::shared_ptr<net::Responder> responder);
  static void hang_up(Peer& peer, Serial serial);

  net::Loop& loop_;
  Handler handler_;
  store::Epoch epoch_{};
  std::shared_ptr<const http::Transport> transport_;
  Serial last_serial_ = 0;
  std::map<Serial, Sent> sent_;
  std::map<store::Epoch, Peer> peers_;
  std::map<store::Epoch, std::chrono::steady_clock::time_point> last_seen_;
  net::Client client_;
  std::unique_ptr<net::Server> server_;
  const std::shared_ptr<bool> alive_ = std::make_shared<bool>();  // A tie may outlive the relay.
};

}  // namespace rmproxy::cluster
