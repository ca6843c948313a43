// Finds what is labelled as a secret in text that no parser can be trusted with: XML inside CDATA
// or escaped, a fragment quoted by a fault, JSON, a connection string, a URL.
//
// Promise: one pass, in linear time. A secret that has no end reaches as far as it could.
#pragma once

#include <string_view>
#include <vector>

#include "proxy/secrets/secrecy.h"

namespace rmproxy::secrets {

enum class Labels { all, in_queries };

// Parts of `text`, in order and apart.
std::vector<std::string_view> find_secrets(std::string_view text, const Secrecy& secrecy,
                                           Labels labels = Labels::all);

}  // namespace rmproxy::secrets
