// The symmetric algorithms of the suites, through OpenSSL. Strings hold raw bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "policy/protection.h"

namespace rmproxy::wss {

inline constexpr std::string_view default_label = "WS-SecureConversationWS-SecureConversation";
inline constexpr std::size_t max_seed_size = 512;

std::string hmac(policy::Hash hash, std::string_view key, std::string_view data);
std::string p_sha1(std::string_view secret, std::string_view seed, std::size_t size);

// As XML Encryption lays it out. The key must have the suite's size.
std::string encrypt(const policy::Suite& suite, std::string_view key, std::string_view plain);
std::optional<std::string> decrypt(const policy::Suite& suite, std::string_view key,
                                   std::string_view sealed);

}  // namespace rmproxy::wss
