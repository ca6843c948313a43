// What the client remembers about one target: its idle connections, addresses and TLS session.
//
// Threads: any.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/http.h"
#include "proxy/net/reactor.h"
#include "proxy/net/reuse.h"
#include "proxy/net/tls.h"

namespace rmproxy::net {

class ClientConnection;

class Route : public std::enable_shared_from_this<Route> {
 public:
  // `proxy` and `tls` may be null.
  Route(const Url& target, const Url* proxy, TlsContext tls);

  // "host:port", and the outbound proxy if there is one.
  const std::string& name() const { return name_; }
  const TlsContext& tls() const { return tls_; }
  bool needs_tunnel() const { return needs_tunnel_; }
  Reuse& reuse() { return reuse_; }

  // Finds the first hop. `done` is called at once or on another thread.
  using Resolved = std::function<void(const Result<Addresses>&)>;
  void find_addresses(Resolved done);
  // Puts an address that works first.
  void prefer(const Address& address);

  // The most recently used, so that the others can retire.
  std::shared_ptr<ClientConnection> take_idle();
  void add_idle(std::weak_ptr<ClientConnection> connection);
  void remove_idle(const std::weak_ptr<ClientConnection>& connection);

  TlsSession session() const;
  void set_session(TlsSession session);

 private:
  void look_up();

  const std::string name_;
  const std::string first_host_;
  const std::uint16_t first_port_;
  const bool needs_tunnel_;
  const TlsContext tls_;
  Reuse reuse_;

  mutable std::mutex mutex_;
  std::deque<std::weak_ptr<ClientConnection>> idle_;
  Addresses addresses_;
  Moment addresses_expire_;
  std::vector<Resolved> awaiting_addresses_;
  TlsSession session_;
};

}  // namespace rmproxy::net
