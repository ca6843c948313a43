// A setting whose value is kept out of the configuration file, and out of all that is shown.
#pragma once

#include <filesystem>
#include <string>

#include "proxy/config/fields.h"

namespace rmproxy::config::field {

// Given as { file = "PATH" } or { env = "VARIABLE" }, and shown as such.
Field secret(std::string& value, const std::filesystem::path& folder);
// Given as text or as a secret. Only its scheme, host and port are shown, also in an error.
Field secret_url(std::shared_ptr<const Url>& value, const std::filesystem::path& folder);

}  // namespace rmproxy::config::field
