// One connection to a target, which carries one exchange at a time.
//
// Promise: an exchange moves to another connection only before its first byte is written. One that
//          may have been logged in never joins the route's pool, nor does its TLS session.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/http.h"
#include "proxy/net/budget.h"
#include "proxy/net/client_options.h"
#include "proxy/net/connection.h"
#include "proxy/net/route.h"
#include "proxy/net/tie.h"

namespace rmproxy::net {

struct Exchange {
  http::Request request;
  std::function<void(http::Exchanged, Held)> done;
  Moment deadline;
  bool is_private = false;  // It logs in or follows a login, so it shares no connection.
  std::weak_ptr<Tie> tie;   // Without one, a private connection serves this exchange alone.
};

class ClientConnection final : public Connection {
 public:
  // Starts the exchange on an idle connection of the route, or on a new one. Any thread.
  static void send(const std::shared_ptr<Connections>& owner, const ClientOptions& options,
                   const std::shared_ptr<Route>& route, Exchange exchange);

  ClientConnection(const std::shared_ptr<Connections>& owner, const ClientOptions& options,
                   std::shared_ptr<Route> route);

 private:
  enum class Phase {
    unused,
    resolving,
    connecting,
    tunnelling,
    handshake,
    exchanging,
    idle,
    trial
  };
  enum class Writing { under_way, finished, broken };

  void on_ready() override;
  void on_deadline() override;
  void on_closed() override;

  void begin(Exchange exchange);
  void pass_on(Exchange exchange);
  void reuse(Exchange exchange);
  void end_trial();
  void watch_while_idle();
  bool is_still_usable(Moment now);
  void note_unannounced_close();
  void find_addresses();
  void connect_to_next_address();
  void check_connect();
  void pass_over_address(const std::string& problem);
  void read_tunnel_response();
  void secure();
  void shake_hands();
  void start_request();
  void write_request();
  void read_response();
  std::size_t allowance();
  void end_pause();
  void count_answer();
  void overflow();
  void succeed();
  bool rest(Duration allowance, const std::shared_ptr<Tie>& tie);
  void fail(http::Failure::Kind kind, const std::string& problem);
  void fail_to_connect(const std::string& problem);

  Reuse::Verdict verdict_on_reuse() const;
  bool may_have_acted();
  std::shared_ptr<ClientConnection> self();

  const ClientOptions options_;
  const std::shared_ptr<Route> route_;
  Phase phase_ = Phase::unused;
  bool is_private_ = false;
  Writing writing_ = Writing::under_way;
  std::optional<Exchange> exchange_;
  Held share_;  // Null while the answer is small, or in a file.
  std::optional<Moment> paused_since_;
  Moment overflow_at_ = no_deadline;
  Addresses untried_addresses_;
  Moment connect_by_;
  Moment trial_ends_;
  Moment retire_at_;
  Usage usage_{.opened = Clock::now()};
};

}  // namespace rmproxy::net
