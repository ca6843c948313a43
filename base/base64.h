// Base64, through OpenSSL. Strings hold raw bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rmproxy {

std::string to_base64(std::string_view bytes);  // In one line.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace rmproxy
