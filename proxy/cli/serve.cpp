#include "proxy/cli/serve.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "base/log.h"
#include "proxy/admin/listener.h"
#include "proxy/cli/order.h"
#include "proxy/cli/reloader.h"
#include "proxy/engine/engine.h"
#include "proxy/net/address_space.h"
#include "proxy/tracking/service.h"

namespace rmproxy::cli {
namespace {

// What is still unanswered after this long is in doubt at the next start, as after a crash.
constexpr Duration stop_grace{30'000};

Result<Options> load_options(const Load& load, const config::LoadOptions& how) {
  Result<config::Configuration> configuration = load(how);
  if (!configuration) return configuration.error();
  Options& options = configuration->options;
  log::configure(options.log_level, options.log_format);
  for (const std::string& warning : configuration->warnings) log::warning({}, "{}", warning);
  return std::move(options);
}

}  // namespace

int serve(const Load& load, const Announce& announce) {
  net::adapt_to_address_space_cap();
  config::LoadOptions how{.keep_fetched = true};
  const Options options = or_stop(load_options(load, how));
  net::Loop loop(options.threads);
  Result<std::unique_ptr<cluster::Node>> joining = cluster::Node::create(loop, options);
  cluster::Node* node = joining ? joining->get() : nullptr;
  auto started =
      joining ? engine::Engine::start(loop, options, std::move(*joining)) : joining.error();
  if (!started) {
    log::error({}, "{}", started.error().message);
    return 1;
  }
  engine::Engine& engine = **started;
  tracking::mount_service(engine.front_door(), loop);

  auto listening = admin::Listener::start(loop, engine, options);
  if (!listening) {
    log::error({}, "{}", listening.error().message);
    return 1;
  }
  admin::Listener& admin = **listening;
  if (node != nullptr) admin.speak_for_cluster(loop, *node);

  net::Timer deadline(loop);
  bool stopping = false;
  const auto stop = [&] {
    if (std::exchange(stopping, true)) {
      loop.stop();
      return;
    }
    log::info({}, "stopping once what is in flight has finished");
    deadline.set(stop_grace, [&] {
      log::warning({}, "stopping with exchanges unanswered; they are in doubt at the next start");
      loop.stop();
    });
    engine.stop([&] { loop.stop(); });
  };
  loop.on_signal(SIGTERM, stop);
  loop.on_signal(SIGINT, stop);

  Reloader reloader(loop, engine, admin, options, [&] { return load(how); });
  admin.api().reload_with(std::bind_front(&Reloader::reload, &reloader));
  loop.on_signal(SIGHUP, [&] { reloader.reload([](const auto& /*outcome*/) {}); });

  log::info({}, "listening on {}; the status page is at {}", engine.url(), admin.url());
  how.bound_url = engine.url();
  announce(engine.url(), options.core);
  if (::isatty(STDOUT_FILENO) != 0) {
    fmt::print("Status page: {}\n", admin::login_link(admin.url(), admin.token()));
  }
  loop.run([&] { engine.runner().on_idle(); });
  return 0;
}

int run(const std::string& file) {
  return serve([&](const config::LoadOptions& how) { return config::load_file(file, how); },
               [](const std::string& url, const core::Settings& settings) {
                 for (const auto& endpoint : settings.endpoints) {
                   log::info({.endpoint = endpoint->stored_as.empty() ? endpoint->name
                                                                      : endpoint->stored_as},
                             "serving {}{}", url, endpoint->path);
                 }
               });
}

}  // namespace rmproxy::cli
