// The pool and the caches of one target.
#include "proxy/net/route.h"

#include <thread>

namespace rmproxy::net {
namespace {

constexpr Duration address_lifetime{10'000};

}  // namespace

Route::Route(const Url& target, const Url* proxy, TlsContext tls)
    : name_(host_and_port(target.host, target.port) +
            (proxy ? " through the proxy " + host_and_port(proxy->host, proxy->port) : "")),
      first_host_(proxy ? proxy->host : target.host),
      first_port_(proxy ? proxy->port : target.port),
      needs_tunnel_(proxy != nullptr && target.tls),
      tls_(std::move(tls)) {}

void Route::find_addresses(Resolved done) {
  std::unique_lock lock(mutex_);
  if (!addresses_.empty() && Clock::now() < addresses_expire_) {
    const Addresses known = addresses_;
    lock.unlock();
    return done(known);
  }
  awaiting_addresses_.push_back(std::move(done));
  if (awaiting_addresses_.size() > 1) return;
  lock.unlock();
  if (is_ip_address(first_host_)) return look_up();
  // A look-up cannot be interrupted, so it gets a thread that neither a stop nor another target
  // has to wait for.
  std::thread([self = shared_from_this()] { self->look_up(); }).detach();
}

void Route::look_up() {
  const Result<Addresses> found = resolve(first_host_, first_port_);
  std::unique_lock lock(mutex_);
  if (found) {
    addresses_ = *found;
    addresses_expire_ = after(address_lifetime);
  }
  const std::vector<Resolved> awaiting = std::exchange(awaiting_addresses_, {});
  lock.unlock();
  for (const Resolved& done : awaiting) done(found);
}

void Route::prefer(const Address& address) {
  const std::lock_guard lock(mutex_);
  std::ranges::rotate(addresses_, std::ranges::find(addresses_, address));
}

std::shared_ptr<ClientConnection> Route::take_idle() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return nullptr;
  std::shared_ptr<ClientConnection> connection = idle_.back().lock();
  idle_.pop_back();
  return connection;
}

void Route::add_idle(std::weak_ptr<ClientConnection> connection) {
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(connection));
}

void Route::remove_idle(const std::weak_ptr<ClientConnection>& connection) {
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
