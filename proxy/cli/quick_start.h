// rmproxy front and rmproxy reach: one endpoint, with no configuration file.
#pragma once

#include <string>

#include "proxy/discovery/discover.h"

namespace rmproxy::cli {

// Serves the endpoint or, if `write_to` names a new file, writes its configuration there instead.
int quick_start(const discovery::Request& request, const std::string& write_to);

}  // namespace rmproxy::cli
