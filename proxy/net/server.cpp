// The listening socket: accepts connections, and makes room for them at the limit.
#include "proxy/net/server.h"

#include "base/log.h"
#include "proxy/net/server_connection.h"

namespace rmproxy::net {
namespace {

constexpr int max_accepts_per_turn = 64;
constexpr Duration accept_retry_delay{10};

// Leaves descriptors for targets and the store, and for callers that are being turned away.
struct Capacity {
  std::size_t seats;
  std::size_t standing;
  std::string cause_when_full;
};

Capacity capacity_for(std::size_t max_connections) {
  const std::size_t descriptors = raise_descriptor_limit();
  const std::size_t seats = std::min(max_connections, descriptors / 3 * 2);
  return {seats, std::min<std::size_t>(descriptors / 16, 512),
          "all " + std::to_string(seats) + " connections are in use (limits.max_connections" +
              (seats < max_connections ? ", lowered to fit the limit on open files)" : ")")};
}

Result<TlsContext> context_if_any(const ServerTls& tls) {
  if (tls.shared_key || !tls.certificate_file.empty()) return make_server_context(tls);
  if (tls.key_file.empty() && tls.client_ca_file.empty()) return TlsContext();
  return Error{"TLS has a key or a client CA but no certificate; name the certificate's file too"};
}

// Lives on the main reactor.
class Acceptor : public std::enable_shared_from_this<Acceptor> {
 public:
  Acceptor(std::shared_ptr<Site> site, Capacity capacity, TlsContext tls)
      : site_(std::move(site)), capacity_(std::move(capacity)), tls_(std::move(tls)) {}

  void start(Socket socket) {
    const auto accept = [weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->accept_waiting();
    };
    const std::shared_ptr<Reactor>& reactor = site_->connections->main_reactor();
    retry_.emplace(reactor, accept);
    watch_.emplace(reactor, std::move(socket), accept);
    watch_->await_next_turn();
  }

  void stop() {
    watch_.reset();
    retry_.reset();
  }

  TlsContext tls() const {
    const std::lock_guard lock(tls_mutex_);
    return tls_;
  }

  void set_tls(TlsContext tls) {
    const std::lock_guard lock(tls_mutex_);
    tls_ = std::move(tls);
  }

 private:
  void accept_waiting() {
    for (int count = 0; count < max_accepts_per_turn && watch_; ++count) {
      Address peer;
      Result<Socket, std::error_code> socket = Socket::accept(watch_->descriptor(), peer);
      if (socket) {
        admit(std::move(*socket), peer);
        continue;
      }
      // Running out of descriptors is reported even when nobody waits, except on the first try.
      if (count > 0 || socket.error() == std::errc::resource_unavailable_try_again) break;
      return retry_after(socket.error());
    }
    if (watch_) watch_->await_readable();
  }

  void retry_after(std::error_code error) {
    log::warning({}, "cannot accept a connection on {}: {}", site_->options.listen,
                 error.message());
    retry_->set(after(accept_retry_delay));
    if (error == std::errc::too_many_files_open ||
        error == std::errc::too_many_files_open_in_system) {
      evict_longest_idle(false);
    }
  }

  void admit(Socket socket, const Address& peer) {
    bool seated = site_->seats_taken < capacity_.seats;
    if (!seated) {
      const bool can_explain = site_->connections->size() < capacity_.seats + capacity_.standing;
      seated = evict_longest_idle(can_explain);
      if (!seated && !can_explain) return;
    }
    auto connection =
        std::make_shared<ServerConnection>(site_, std::move(socket), peer, tls(), seated);
    if (!site_->connections->add(connection)) return;
    connection->reactor()->dispatch([connection] { connection->start(); });
  }

  bool evict_longest_idle(bool explain) {
    while (true) {
      std::shared_ptr<ServerConnection> victim;
      Moment oldest = Clock::now();
      site_->connections->for_each([&](const std::shared_ptr<Connection>& connection) {
        const Moment since = static_cast<ServerConnection&>(*connection).idle_since();
        if (since > oldest) return;
        oldest = since;
        victim = std::static_pointer_cast<ServerConnection>(connection);
      });
      if (!victim) return false;
      if (!victim->unseat(oldest)) continue;
      victim->reactor()->dispatch(
          [victim, explain] { explain ? victim->evict() : victim->close(); });
      return true;
    }
  }

  const std::shared_ptr<Site> site_;
  const Capacity capacity_;
  mutable std::mutex tls_mutex_;
  TlsContext tls_;
  std::optional<Watch> watch_;
  std::optional<Alarm> retry_;
};

class ListeningServer final : public Server {
 public:
  ListeningServer(std::shared_ptr<Site> site, std::shared_ptr<Acceptor> acceptor, Socket socket)
      : site_(std::move(site)),
        acceptor_(std::move(acceptor)),
        port_(local_address(socket.get()).port()) {
    main().tidy([acceptor = acceptor_, socket = std::make_shared<Socket>(std::move(socket))] {
      acceptor->start(std::move(*socket));
    });
  }

  ~ListeningServer() override {
    main().tidy([acceptor = std::move(acceptor_)] { acceptor->stop(); });
    site_->connections->abandon();
  }

  std::uint16_t port() const override { return port_; }
  std::size_t connections() const override { return site_->seats_taken; }

  Result<> reload_tls(const ServerTls& tls) override {
    const Result<TlsContext> context = context_if_any(tls);
    if (!context) return context.error();
    if (!*context && acceptor_->tls()) return Error{"turning TLS off takes a restart"};
    acceptor_->set_tls(*context);
    return {};
  }

  void drain(std::function<void()> done) override {
    site_->draining = true;
    main().tidy([acceptor = acceptor_, connections = site_->connections, done = std::move(done)] {
      acceptor->stop();
      connections->for_each([](const std::shared_ptr<Connection>& connection) {
        connection->reactor()->post(
            [connection] { static_cast<ServerConnection&>(*connection).close_if_idle(); });
      });
      connections->when_empty([connections, done] {
        Reactor& reactor = *connections->main_reactor();
        reactor.post([connections, done, &reactor] { connections->call(reactor, done); });
      });
    });
  }

 private:
  Reactor& main() const { return *site_->connections->main_reactor(); }

  const std::shared_ptr<Site> site_;
  std::shared_ptr<Acceptor> acceptor_;
  const std::uint16_t port_;
};

}  // namespace

std::size_t budget_size(const ServerOptions& options) {
  const std::size_t total = options.max_receiving_size;
  return total - std::min(options.max_body_size, total / 2);
}

Result<std::unique_ptr<Server>> Server::listen(Loop& loop, ServerOptions options, Handler handler) {
  const Result<TlsContext> tls = context_if_any(options.tls);
  if (!tls) return tls.error();
  Result<Socket> socket = Socket::listen(options.listen);
  if (!socket) return socket.error();

  const Capacity capacity = capacity_for(options.max_connections);
  if (!options.budget) options.budget = std::make_shared<Budget>(budget_size(options));
  const std::shared_ptr<Site> site(new Site{.options = std::move(options),
                                            .handler = std::move(handler),
                                            .connections = std::make_shared<Connections>(loop),
                                            .no_seat_cause = capacity.cause_when_full});
  return std::unique_ptr<Server>(std::make_unique<ListeningServer>(
      site, std::make_shared<Acceptor>(site, capacity, *tls), std::move(*socket)));
}

}  // namespace rmproxy::net
