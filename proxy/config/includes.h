// Gathers the endpoints of a configuration file and of the files that its `include` names.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "proxy/config/table.h"

namespace rmproxy::config {

struct EndpointTables {
  Node all;  // As if they stood in one file.
  // Where each one's relative paths start, by its name.
  std::map<std::string, std::filesystem::path> folders;
};

// `root` is the main file, which is in `folder`.
EndpointTables gather_endpoints(const Node& root, const std::filesystem::path& folder,
                                Findings& findings);

}  // namespace rmproxy::config
