// What came of reading the configuration again.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/result.h"

namespace rmproxy::admin {

struct Reloaded {
  std::size_t endpoints = 0;
  std::vector<std::string> added;  // By name, so one that is renamed is in both.
  std::vector<std::string> removed;
  std::vector<std::string> needs_restart;  // Settings that have changed, and stay as they were.
  std::vector<std::string> warnings;
};

using ReloadReport = std::function<void(const Result<Reloaded>&)>;
using Reload = std::function<void(ReloadReport)>;

}  // namespace rmproxy::admin
