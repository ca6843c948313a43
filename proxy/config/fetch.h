// Loads a WSDL or a policy from a file or over HTTP, and keeps a copy of what was fetched.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/http.h"
#include "policy/description.h"

namespace rmproxy::config {

struct FetchOptions {
  std::shared_ptr<const http::Transport> transport;
  std::vector<Url> allow_imports;
  std::filesystem::path store;  // If set, copies in it stand in for what cannot be fetched.
  bool keep = false;            // Whether to write those copies.
  std::string authorization;    // For the first document's own origin, if that asks for it.
};

bool have_same_origin(const Url& one, const Url& other);

struct Fetched {
  policy::Description description;
  std::vector<std::string> warnings;
};

Result<Fetched> fetch_description(const std::string& location, const FetchOptions& options);

}  // namespace rmproxy::config
