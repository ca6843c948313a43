// Hashes and base64, through OpenSSL. Strings hold raw bytes.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include "base/digests.h"

namespace rmproxy::security {

std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

// SHA-256 of these pieces and of where each one ends.
std::string fingerprint(std::initializer_list<std::string_view> pieces);

}  // namespace rmproxy::security
