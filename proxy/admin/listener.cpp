#include "proxy/admin/listener.h"

#include <fmt/core.h>

#include <fstream>

#include "proxy/admin/json.h"
#include "proxy/admin/page.h"

namespace rmproxy::admin {
namespace {

constexpr std::size_t max_admin_connections = 256;

http::Response text_response(int status, std::string_view type, Bytes body) {
  return {status, {{"Content-Type", fmt::format("{}; charset=utf-8", type)}}, {std::move(body)}};
}

http::Response page_response(int status, std::string_view name) {
  const std::string_view content = page_file(name);
  if (content.empty()) throw Refusal(404, "there is nothing at this path");
  const std::string_view type = name.ends_with(".js")    ? "text/javascript"
                                : name.ends_with(".css") ? "text/css"
                                : name.ends_with(".svg") ? "image/svg+xml"
                                                         : "text/html";
  return text_response(status, type, Bytes(nullptr, content));
}

std::string_view bearer_token(const http::Headers& headers) {
  constexpr std::string_view scheme = "Bearer ";
  const std::string_view value = http::find(headers, "Authorization");
  return equal_ignoring_case(value.substr(0, scheme.size()), scheme)
             ? trim(value.substr(scheme.size()))
             : std::string_view();
}

std::string local_url(const Options& options, std::uint16_t port) {
  std::string host = options.admin_listen.substr(0, options.admin_listen.rfind(':'));
  if (host == "0.0.0.0") host = "127.0.0.1";
  if (host == "[::]") host = "[::1]";
  return fmt::format("{}://{}:{}", options.admin_tls.certificate_file.empty() ? "http" : "https",
                     host, port);
}

}  // namespace

Listener::Listener(net::Loop& loop, engine::Engine& engine, const Options& options, Access access)
    : access_(std::move(access)),
      api_(loop, engine),
      notifier_(loop, engine.runner(), api_, options) {
  api_.watch(options.certificates);
}

Listener::~Listener() {
  std::error_code already_gone;
  std::filesystem::remove(address_file_, already_gone);
}

Result<std::unique_ptr<Listener>> Listener::start(net::Loop& loop, engine::Engine& engine,
                                                  const Options& options) {
  Result<Access> access = Access::load(options);
  if (!access) return access.error();
  auto listener = std::make_unique<Listener>(loop, engine, options, std::move(*access));

  auto on_request = [&loop, self = listener.get()](http::ReceivedRequest request,
                                                   std::shared_ptr<net::Responder> responder) {
    loop.dispatch([self, request = std::move(request), responder = std::move(responder)] {
      try {
        self->handle(request, responder);
      } catch (const Refusal& refusal) {
        respond(*responder, error_response(refusal.status, refusal.what()));
      }
    });
  };
  auto server = net::Server::listen(loop,
                                    {.listen = options.admin_listen,
                                     .tls = options.admin_tls,
                                     .max_body_size = options.core.limits.message.max_message_size,
                                     .max_connections = max_admin_connections,
                                     .screen = std::bind_front(&Listener::screen, listener.get())},
                                    std::move(on_request));
  if (!server) return server.error();
  listener->server_ = std::move(*server);
  listener->tls_ = options.admin_tls;
  listener->url_ = local_url(options, listener->server_->port());
  listener->address_file_ = address_file(options.store_path);
  std::ofstream(listener->address_file_) << listener->url_ << '\n';
  return listener;
}

Result<> Listener::reconfigure(const Options& options, const std::function<Result<>()>& rest) {
  Result<Access> access = Access::load(options);
  if (!access) return access.error();
  const bool has_tls = !tls_.certificate_file.empty();
  if (has_tls) {
    if (Result<> reloaded = server_->reload_tls(options.admin_tls); !reloaded) return reloaded;
  }
  if (Result<> applied = rest(); !applied) {
    if (has_tls) std::ignore = server_->reload_tls(tls_);
    return applied;
  }
  if (has_tls) tls_ = options.admin_tls;
  api_.watch(options.certificates);
  notifier_.configure(options.notify);
  const std::scoped_lock lock(access_mutex_);
  access_ = std::move(*access);
  return {};
}

// Only a message that is resent is large, so nobody else may make us hold much.
std::optional<http::Response> Listener::screen(const http::ReceivedRequest& head) {
  const std::scoped_lock lock(access_mutex_);
  if (access_.role_of(bearer_token(head.headers)) == Role::administrator) return std::nullopt;
  return error_response(413, "a request of this size needs the admin token");
}

http::Response Listener::health() {
  const Status status = api_.status(core::Depth::counters);
  const std::string problem = !status.store_failure.empty() ? "the store is unavailable\n"
                              : status.core.stopping        ? "stopping\n"
                                                            : "";
  return text_response(problem.empty() ? 200 : 503, "text/plain",
                       Bytes(problem.empty() ? "ok\n" : problem));
}

void Listener::handle(const http::ReceivedRequest& request,
                      const std::shared_ptr<net::Responder>& responder) {
  Call call = Call::parse(request, responder);
  const std::string first = call.path.empty() ? "" : call.path.front();
  if (first == "healthz") {  // Balancers ask by any name, and it tells nothing worth taking.
    respond(*responder, health());
    return;
  }
  if (Result<> allowed = access_.check_site(request.headers); !allowed) {
    throw Refusal(403, allowed.error().message);
  }
  call.role = access_.role_of(bearer_token(request.headers));
  call.operator_name = access_.operator_of(bearer_token(request.headers));

  if (first == "api") {
    if (call.role == Role::nobody) {
      throw Refusal(401, "send the admin token as 'Authorization: Bearer TOKEN'");
    }
    cluster_ ? cluster_->handle(call, request) : api_.handle(call);
  } else if (call.method != "GET" || call.path.size() > 1) {
    throw Refusal(404, "there is nothing at this path");
  } else if (first == "metrics") {
    respond(*responder, text_response(200, "text/plain; version=0.0.4",
                                      Bytes(metrics_of(api_.status(core::Depth::lanes)))));
  } else if (first.empty()) {
    // The page holds no data of its own. Without a token, it asks for one.
    const bool is_known =
        call.role != Role::nobody || access_.role_of(call.text("token")) != Role::nobody;
    respond(*responder, page_response(is_known ? 200 : 401, "index.html"));
  } else {
    respond(*responder, page_response(200, first));
  }
}

}  // namespace rmproxy::admin
