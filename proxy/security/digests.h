// Hashes and base64, through OpenSSL. Strings hold raw bytes.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace rmproxy::security {

std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

std::string sha1(std::string_view bytes);
// SHA-256 of these pieces and of where each one ends.
std::string fingerprint(std::initializer_list<std::string_view> pieces);
// The time that it takes tells nothing of how much of `guess` is right.
bool is_same_secret(std::string_view guess, std::string_view secret);

}  // namespace rmproxy::security
