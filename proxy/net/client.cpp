// Finds the route for each request, and forgets routes that have fallen out of use.
#include "proxy/net/client.h"

#include <map>
#include <tuple>

#include "proxy/net/client_connection.h"

namespace rmproxy::net {
namespace {

constexpr Duration route_lifetime{300'000};

Result<> check_proxy(const http::Transport& transport) {
  if (!transport.proxy || !transport.proxy->tls) return {};
  return Error{"the outbound proxy " + transport.proxy->text + " must be an http:// URL"};
}

// Main loop only.
class Routes {
 public:
  Result<std::shared_ptr<Route>> find(const http::Request& request, Moment now) {
    const Url& url = *request.url;
    auto known = routes_.find(std::tie(request.transport, url.port, url.tls, url.host));
    if (known == routes_.end()) {
      forget_unused(now);
      const Result<std::shared_ptr<Route>> route = make_route(url, request.transport);
      if (!route) return route.error();
      known =
          routes_.emplace(Key{request.transport, url.port, url.tls, url.host}, Entry{*route}).first;
    }
    known->second.last_used = now;
    return known->second.route;
  }

 private:
  using TransportPtr = std::shared_ptr<const http::Transport>;
  using Key = std::tuple<TransportPtr, std::uint16_t, bool, std::string>;
  struct Entry {
    std::shared_ptr<Route> route;
    Moment last_used;
  };

  Result<std::shared_ptr<Route>> make_route(const Url& url, const TransportPtr& given) {
    const http::Transport transport = given ? *given : http::Transport{};
    if (Result<> usable = check_proxy(transport); !usable) return usable.error();
    TlsContext context = url.tls ? contexts_[given].lock() : nullptr;
    if (url.tls && !context) {
      const Result<TlsContext> made = make_client_context(transport);
      if (!made) return made.error();
      contexts_[given] = context = *made;
    }
    return std::make_shared<Route>(url, transport.proxy.get(), context);
  }

  void forget_unused(Moment now) {
    if (now < next_tidying_) return;
    next_tidying_ = now + route_lifetime;
    std::erase_if(routes_,
                  [&](const auto& entry) { return entry.second.last_used + route_lifetime < now; });
    std::erase_if(contexts_, [](const auto& entry) { return entry.second.expired(); });
  }

  std::map<Key, Entry, std::less<>> routes_;
  std::map<TransportPtr, TlsContext::weak_type> contexts_;
  Moment next_tidying_;
};

}  // namespace

struct Client::Impl {
  ClientOptions options;
  std::shared_ptr<Connections> connections;
  Routes routes;
};

Client::Client(Loop& loop, ClientOptions options)
    : impl_(std::make_shared<Impl>(Impl{std::move(options), std::make_shared<Connections>(loop)})) {
}

Client::~Client() { impl_->connections->abandon(); }

void Client::send(http::Request request, std::function<void(http::Exchanged)> done) {
  send_holding(std::move(request),
               [done = std::move(done)](http::Exchanged exchanged, const Held&) {
                 done(std::move(exchanged));
               });
}

void Client::send_holding(http::Request request, std::function<void(http::Exchanged, Held)> done) {
  const Moment now = Clock::now();
  const Result<std::shared_ptr<Route>> route = impl_->routes.find(request, now);
  if (!route) {
    const http::Failure failure{http::Failure::Kind::not_sent,
                                "cannot connect to " +
                                    host_and_port(request.url->host, request.url->port) + ": " +
                                    route.error().message};
    return impl_->connections->main_reactor()->post(
        [connections = impl_->connections, done = std::move(done), failure] {
          connections->call(*connections->main_reactor(), [&] { done(failure, nullptr); });
        });
  }
  const Moment deadline = after(request.timeout, now);
  const std::string_view tie_name = http::find(request.headers, http::tie_header);
  const bool is_private = !tie_name.empty() || http::logs_connection_in(request.headers);
  const std::shared_ptr<Tie> tie = Tie::find(tie_name);
  ClientConnection::send(impl_->connections, impl_->options, *route,
                         {std::move(request), std::move(done), deadline, is_private, tie});
}

http::Exchanged fetch(http::Request request, ClientOptions options) {
  Loop loop;
  Client client(loop, std::move(options));
  http::Exchanged outcome;
  client.send(std::move(request), [&](http::Exchanged exchanged) {
    outcome = std::move(exchanged);
    loop.stop();
  });
  loop.run();
  return outcome;
}

Result<> check_transport(const http::Transport& transport) {
  if (Result<> usable = check_proxy(transport); !usable) return usable;
  const bool names_files = !transport.ca_file.empty() || !transport.certificate_file.empty() ||
                           !transport.key_file.empty();
  if (!names_files) return {};
  const Result<TlsContext> context = make_client_context(transport);
  if (!context) return context.error();
  return {};
}

}  // namespace rmproxy::net
