#include "proxy/engine/engine.h"

#include <fmt/core.h>

#include "proxy/channel/rendering.h"
#include "proxy/net/tls.h"

namespace rmproxy::engine {
namespace {

net::ServerOptions server_options(const Options& options, Engine& engine) {
  const core::Limits& limits = options.core.limits;
  return {.listen = options.listen,
          .tls = options.tls,
          .max_header_size = limits.max_http_header_size,
          .max_body_size = limits.message.max_message_size,
          .max_connections = limits.max_connections,
          .idle_timeout = options.idle_timeout,
          .request_timeout = options.request_timeout,
          .refuse =
              [](int status, const std::string& cause, const http::Headers& headers) {
                return channel::refusal(status, cause, channel::soap_version_in(headers));
              },
          .screen =
              [&engine](http::ReceivedRequest head) {
                return engine.front_door().screen(std::move(head));
              }};
}

}  // namespace

Result<std::unique_ptr<Engine>> Engine::start(net::Loop& loop, const Options& options,
                                              std::unique_ptr<Tenancy> tenancy) {
  // A node keeps only passing files, and those well away from a SQLite store's.
  Result<std::shared_ptr<store::Folder>> folder =
      store::Folder::open(tenancy ? options.store_path / "node" : options.store_path);
  if (!folder) return folder.error();
  auto engine = std::make_unique<Engine>();
  engine->folder_ = *folder;
  engine->tenancy_ = std::move(tenancy);

  net::ServerOptions listening = server_options(options, *engine);
  listening.budget = std::make_shared<net::Budget>(
      net::budget_size(listening),
      net::Overflow::Place{(*folder)->path(), options.core.limits.ample_disk()});
  auto server = net::Server::listen(
      loop, listening,
      [self = engine.get()](http::ReceivedRequest request,
                            std::shared_ptr<net::Responder> responder) {
        if (self->tenancy_) return self->tenancy_->route(std::move(request), std::move(responder));
        self->front_door_->handle(std::move(request), std::move(responder));
      });
  if (!server) return server.error();
  engine->server_ = std::move(*server);
  engine->url_ =
      fmt::format("{}://{}:{}", options.tls.certificate_file.empty() ? "http" : "https",
                  options.listen.substr(0, options.listen.rfind(':')), engine->server_->port());

  engine->runner_ =
      std::make_unique<Runner>(loop, *folder, listening.budget, options, engine->tenancy_.get());
  engine->audit_ = std::make_unique<AuditKeeper>(loop, *engine->runner_, options.store_url);
  engine->front_door_ = std::make_unique<FrontDoor>(loop, **folder, *engine->runner_);
  if (engine->tenancy_) engine->tenancy_->attach(*engine->runner_, *engine->front_door_);
  const Result<> started = engine->runner_->start(engine->settings_in(options));
  if (!started) return started.error();
  engine->front_door_->configure(engine->runner_->shared_settings());
  return engine;
}

core::Settings Engine::settings_in(const Options& options) const {
  core::Settings settings = options.core;
  if (settings.public_url.ends_with(":0"))
    settings.public_url = url_;  // The system chose the port.
  return settings;
}

Result<> Engine::reconfigure(const Options& options) {
  const bool has_tls = !options.tls.certificate_file.empty();
  // Tried first, since a change of names cannot be taken back.
  if (has_tls) {
    if (const auto usable = net::make_server_context(options.tls); !usable) return usable.error();
  }
  if (Result<> taken = runner_->reconfigure(settings_in(options)); !taken) return taken;
  front_door_->configure(runner_->shared_settings());
  return has_tls ? server_->reload_tls(options.tls) : Result<>();
}

void Engine::stop(std::function<void()> done) {
  if (tenancy_) {
    // Callers who are already here are passed on to the nodes that take over.
    tenancy_->leave([this, done = std::move(done)] { server_->drain(done); });
    return;
  }
  // The core stops at once, so that it starts nothing new, and is waited for after the last
  // connection, which may still bring a message to commit.
  runner_->stop([] {});
  server_->drain([this, done = std::move(done)] { runner_->stop(done); });
}

}  // namespace rmproxy::engine
