// Reads a configuration file, and the policies and WSDLs that it names, into effective settings.
//
// Failure: the error has a line for each mistake, with its file, line and cause.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "proxy/options/options.h"

namespace rmproxy::config {

struct Configuration {
  Options options;
  std::vector<core::ShownSetting> shown;  // Those outside the endpoints, named "table.key".
  std::vector<std::string> warnings;
  std::shared_ptr<const routing::Properties> properties;  // Also those that nothing uses.
};

struct LoadOptions {
  bool keep_fetched = false;  // Whether to write fetched WSDLs to the store's folder.
  std::string bound_url;      // The listener's address, once the system has chosen its port.
  bool with_endpoints = true;
};

Result<Configuration> load_file(const std::filesystem::path& file, const LoadOptions& how = {});

// `file`, which may be empty, is only named in messages. Relative paths start in its folder.
Result<Configuration> load_text(std::string_view text, const std::filesystem::path& file,
                                const LoadOptions& how = {});

}  // namespace rmproxy::config
