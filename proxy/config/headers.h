// Reads the HTTP headers that an endpoint adds and strips toward its target.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "proxy/config/fields.h"
#include "proxy/security/login.h"

namespace rmproxy::config::field {

// A table of names, each with its text or a secret. It is shown as it is written.
Field added_headers(std::vector<security::AddedHeader>& headers,
                    const std::filesystem::path& folder);
Field stripped_headers(std::vector<std::string>& names);

}  // namespace rmproxy::config::field
