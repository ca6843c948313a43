#include "proxy/admin/serve.h"

#include <csignal>

#include "base/log.h"
#include "proxy/engine/engine.h"
#include "proxy/tracking/service.h"

namespace rmproxy::admin {
namespace {

// What is still unanswered after this long is in doubt at the next start, as after a crash.
constexpr Duration stop_grace{30'000};

}  // namespace

int serve(engine::Options options, const std::function<Result<engine::Options>()>& reload,
          const std::function<void(const std::string& url)>& on_ready) {
  log::configure(options.log_level, options.log_format);
  net::Loop loop(options.threads);
  auto started = engine::Engine::start(loop, options);
  if (!started) {
    log::error({}, "{}", started.error().message);
    return 1;
  }
  engine::Engine& engine = **started;
  tracking::mount_service(engine.front_door(), loop);

  auto admin = net::Server::listen(
      loop, {.listen = options.admin_listen, .tls = options.admin_tls},
      [](const http::ReceivedRequest& request, const std::shared_ptr<net::Responder>& responder) {
        responder->respond({.status = request.target == "/healthz" ? 200 : 404});
      });
  if (!admin) {
    log::error({}, "{}", admin.error().message);
    return 1;
  }

  net::Timer deadline(loop);
  bool stopping = false;
  const auto stop = [&] {
    if (std::exchange(stopping, true)) {
      loop.stop();
      return;
    }
    log::info({}, "stopping once what is in flight has finished");
    deadline.set(stop_grace, [&] { loop.stop(); });
    engine.stop([&] { loop.stop(); });
  };
  loop.on_signal(SIGTERM, stop);
  loop.on_signal(SIGINT, stop);
  loop.on_signal(SIGHUP, [&] {
    const Result<engine::Options> fresh = reload();
    const Result<> applied = fresh ? engine.reconfigure(*fresh) : fresh.error();
    if (!applied) log::error({}, "the old settings stay: {}", applied.error().message);
  });

  log::info({}, "listening on {}", engine.url());
  if (on_ready) on_ready(engine.url());
  loop.run([&] { engine.runner().on_idle(); });
  return 0;
}

}  // namespace rmproxy::admin
