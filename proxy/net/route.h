// What the client remembers about one target: its idle connections, addresses and TLS session.
//
// Threads: any.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "base/http.h"
#include "proxy/net/connection.h"
#include "proxy/net/resolver.h"
#include "proxy/net/reuse.h"
#include "proxy/net/tls.h"

namespace rmproxy::net {

class Route {
 public:
  // `proxy` and `tls` may be null.
  Route(const Url& target, const Url* proxy, TlsContext tls);

  // "host:port", and the outbound proxy if there is one.
  const std::string& name() const { return name_; }
  const TlsContext& tls() const { return tls_; }
  bool needs_tunnel() const { return needs_tunnel_; }
  Reuse& reuse() { return reuse_; }
  Host& first_hop() { return *first_hop_; }

  // The most recently used, so that the others can retire.
  std::shared_ptr<Connection> take_idle();
  void add_idle(std::weak_ptr<Connection> connection);
  void remove_idle(const std::weak_ptr<Connection>& connection);

  TlsSession session() const;
  void set_session(TlsSession session);

 private:
  const std::string name_;
  const std::shared_ptr<Host> first_hop_;
  const bool needs_tunnel_;
  const TlsContext tls_;
  Reuse reuse_;

  mutable std::mutex mutex_;
  std::deque<std::weak_ptr<Connection>> idle_;
  TlsSession session_;
};

}  // namespace rmproxy::net
