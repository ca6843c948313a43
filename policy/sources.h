// Where documents come from.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/url.h"

namespace rmproxy::policy {

// A location is a URL or the path of a file.
struct Sources {
  std::function<Result<std::string>(const std::string& location)> load;
  std::vector<Url> allow_imports;  // Further places from which imports may be loaded.
};

constexpr bool is_remote(std::string_view location) {
  return location.find("://") != std::string_view::npos;
}

}  // namespace rmproxy::policy
