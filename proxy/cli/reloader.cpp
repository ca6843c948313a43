#include "proxy/cli/reloader.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"

namespace rmproxy::cli {
namespace {

using Names = std::vector<std::string>;

std::set<std::string> endpoints_in(const Options& options) {
  std::set<std::string> names;
  for (const auto& endpoint : options.core.endpoints) names.insert(endpoint->name);
  return names;
}

// Other settings follow from these, as callback addresses do, so those cannot go ahead of them.
Names changed_foundations(const Options& running, const Options& fresh) {
  const auto has_tls = [](const net::ServerTls& tls) { return !tls.certificate_file.empty(); };
  const std::array<std::pair<const char*, bool>, 7> comparisons{{
      {"[server] listen", running.listen != fresh.listen},
      {"whether [server] uses TLS", has_tls(running.tls) != has_tls(fresh.tls)},
      {"[admin] listen", running.admin_listen != fresh.admin_listen},
      {"whether [admin] uses TLS", has_tls(running.admin_tls) != has_tls(fresh.admin_tls)},
      {"[store] path", running.store_path != fresh.store_path},
      {"[store] url", running.store_url != fresh.store_url},
      {"[cluster]", running.cluster != fresh.cluster},
  }};
  Names changed;
  for (const auto& [name, differs] : comparisons) {
    if (differs) changed.emplace_back(name);
  }
  return changed;
}

// Gives `fresh` the running value of each setting that only a start reads, and names those.
Names put_off_until_restart(const Options& running, Options& fresh) {
  Names changed;
  const auto keep = [&](const char* name, const auto& old, auto& value) {
    if (std::exchange(value, old) != old) changed.emplace_back(name);
  };
  const core::Limits& old = running.core.limits;
  core::Limits& limits = fresh.core.limits;
  keep("[server] threads", running.threads, fresh.threads);
  keep("[server] idle_timeout", running.idle_timeout, fresh.idle_timeout);
  keep("[server] request_timeout", running.request_timeout, fresh.request_timeout);
  keep("[limits] max_connections", old.max_connections, limits.max_connections);
  keep("[limits] max_http_header_size", old.max_http_header_size, limits.max_http_header_size);
  keep("[limits] max_message_size", old.message.max_message_size, limits.message.max_message_size);
  return changed;
}

}  // namespace

Reloader::Reloader(net::Loop& loop, engine::Engine& engine, admin::Listener& admin,
                   const Options& started, Read read)
    : loop_(loop),
      engine_(engine),
      admin_(admin),
      started_(started),
      read_(std::move(read)),
      endpoints_(endpoints_in(started)) {}

void Reloader::reload(admin::ReloadReport report) {
  of_next_reading_.push_back(std::move(report));
  if (of_this_reading_.empty()) read();
}

void Reloader::read() {
  of_this_reading_ = std::exchange(of_next_reading_, {});
  loop_.offload([this] { loop_.post([this, fresh = read_()] { conclude(fresh); }); });
}

void Reloader::conclude(Result<config::Configuration> fresh) {
  const Result<admin::Reloaded> outcome = fresh ? apply(std::move(*fresh)) : fresh.error();
  admin_.api().note_reload(outcome ? "" : outcome.error().message);
  if (outcome) {
    for (const std::string& warning : outcome->warnings) log::warning({}, "{}", warning);
    for (const std::string& name : outcome->needs_restart) {
      log::warning({}, "a change to {} needs a restart", name);
    }
    log::info({}, "the settings are reloaded");
  } else {
    log::error({}, "the old settings stay: {}", outcome.error().message);
  }
  for (const admin::ReloadReport& report : std::exchange(of_this_reading_, {})) report(outcome);
  if (!of_next_reading_.empty()) read();
}

Result<admin::Reloaded> Reloader::apply(config::Configuration fresh) {
  Options& options = fresh.options;
  std::set<std::string> endpoints = endpoints_in(options);
  if (endpoints.empty() && !endpoints_.empty()) {
    return Error{
        "the file has no [endpoint.NAME], as if it were cut short; put them back, or restart to "
        "serve none"};
  }
  if (const Names changed = changed_foundations(started_, options); !changed.empty()) {
    return Error{fmt::format("a change to {} needs a restart; restart, or undo it and reload",
                             fmt::join(changed, " and "))};
  }
  admin::Reloaded reloaded{.endpoints = endpoints.size(),
                           .needs_restart = put_off_until_restart(started_, options),
                           .warnings = std::move(fresh.warnings)};
  const Result<> applied =
      admin_.reconfigure(options, [&] { return engine_.reconfigure(options); });
  if (!applied) return applied.error();
  log::configure(options.log_level, options.log_format);
  std::ranges::set_difference(endpoints, endpoints_, std::back_inserter(reloaded.added));
  std::ranges::set_difference(endpoints_, endpoints, std::back_inserter(reloaded.removed));
  endpoints_ = std::move(endpoints);
  return reloaded;
}

}  // namespace rmproxy::cli
