// rmproxy check: the effective settings, and where each came from. It writes no file.
#pragma once

#include <string>

namespace rmproxy::cli {

int check(const std::string& file);

}  // namespace rmproxy::cli
