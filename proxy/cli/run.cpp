// Joins the configuration to the running proxy.
#include "proxy/cli/run.h"

#include <utility>

#include "base/log.h"
#include "proxy/cli/output.h"
#include "proxy/cli/serve.h"
#include "proxy/net/address_space.h"

namespace rmproxy::cli {

int serve(const Load& load, const Announce& announce) {
  net::adapt_to_address_space_cap();
  config::LoadOptions how{.keep_fetched = true};
  const auto load_options = [&]() -> Result<Options> {
    Result<config::Configuration> configuration = load(how);
    if (!configuration) return configuration.error();
    Options& options = configuration->options;
    log::configure(options.log_level, options.log_format);
    for (const std::string& warning : configuration->warnings) log::warning({}, "{}", warning);
    return std::move(options);
  };
  const Result<Options> options = load_options();
  if (!options) return fail(options.error());
  return run_proxy(*options, load_options, [&](const std::string& url) {
    how.bound_url = url;
    announce(url, options->core);
  });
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
