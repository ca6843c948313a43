// Runs a proxy and its admin listener until SIGTERM or SIGINT.
#pragma once

#include <functional>
#include <string>

#include "base/result.h"
#include "proxy/engine/options.h"

namespace rmproxy::admin {

// `reload` reads the settings again, on SIGHUP. Returns the process's exit code.
int serve(engine::Options options, const std::function<Result<engine::Options>()>& reload,
          const std::function<void(const std::string& url)>& on_ready);

}  // namespace rmproxy::admin
