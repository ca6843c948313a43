// Puts a proxy together from its parts, and runs it until SIGTERM or SIGINT.
#pragma once

#include <functional>
#include <string>

#include "proxy/config/config.h"

namespace rmproxy::cli {

using Load = std::function<Result<config::Configuration>(const config::LoadOptions&)>;
using Announce = std::function<void(const std::string& url, const core::Settings&)>;

// Calls `load` at the start and for each reload, and `announce` once the listener is open.
int serve(const Load& load, const Announce& announce);

int run(const std::string& file);  // rmproxy run.

}  // namespace rmproxy::cli
