// The pool and the TLS session of one target.
#include "proxy/net/route.h"

namespace rmproxy::net {

Route::Route(const Url& target, const Url* proxy, TlsContext tls)
    : name_(host_and_port(target.host, target.port) +
            (proxy ? " through the proxy " + host_and_port(proxy->host, proxy->port) : "")),
      first_hop_(std::make_shared<Host>(proxy ? proxy->host : target.host,
                                        proxy ? proxy->port : target.port)),
      needs_tunnel_(proxy != nullptr && target.tls),
      tls_(std::move(tls)) {}

std::shared_ptr<Connection> Route::take_idle() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return nullptr;
  std::shared_ptr<Connection> connection = idle_.back().lock();
  idle_.pop_back();
  return connection;
}

void Route::add_idle(std::weak_ptr<Connection> connection) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(connection));
}

void Route::remove_idle(const std::weak_ptr<Connection>& connection) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(idle_, [&](const auto& idle) {
    return !idle.owner_before(connection) && !connection.owner_before(idle);
  });
  if (found != idle_.end()) idle_.erase(found);
}

TlsSession Route::session() const {
  const std::lock_guard lock(mutex_);
  return session_;
}

void Route::set_session(TlsSession session) {
  const std::lock_guard lock(mutex_);
  session_ = std::move(session);
}

}  // namespace rmproxy::net
