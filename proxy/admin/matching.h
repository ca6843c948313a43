// Whether a message has what an operator searches for, and where.
//
// Promise: only what a view would show is matched, so a search cannot be used to guess a secret.
//          Time and memory grow no faster than the message.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "proxy/secrets/secrecy.h"
#include "store/database.h"

namespace rmproxy::admin {

struct Match {
  std::string_view by;  // For programs, such as "body" or "id".
  std::string text;     // For people.
};

std::optional<Match> match_in(const store::Loaded& loaded, const std::string& value,
                              const secrets::Secrecy& secrecy);

}  // namespace rmproxy::admin
