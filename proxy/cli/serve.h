// Puts a proxy together from its parts, and runs it until SIGTERM or SIGINT.
#pragma once

#include <functional>
#include <string>

#include "base/result.h"
#include "proxy/options/options.h"

namespace rmproxy::cli {

// `reload` reads the settings again, on SIGHUP. Returns the process's exit code.
int run_proxy(Options options, const std::function<Result<Options>()>& reload,
              const std::function<void(const std::string& url)>& on_ready);

}  // namespace rmproxy::cli
