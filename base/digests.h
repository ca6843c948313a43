// Hashes and randomness, through OpenSSL. Strings hold raw bytes.
#pragma once

#include <array>
#include <string>
#include <string_view>

namespace rmproxy {

std::string sha1(std::string_view bytes);
std::string sha256(std::string_view bytes);
// The same with no allocation, for what every message pays for.
using Sha256 = std::array<char, 32>;
Sha256 sha256_of(std::string_view bytes);
inline std::string_view bytes_of(const Sha256& digest) { return {digest.data(), digest.size()}; }
std::string to_hex(std::string_view bytes);
// Half of a SHA-256, in hex.
std::string digest_of(std::string_view bytes);
// SHA-256 of these pieces and of where each one ends.
std::string fingerprint(std::initializer_list<std::string_view> pieces);
// The time that it takes tells nothing of how much of `guess` is right.
bool is_same_secret(std::string_view guess, std::string_view secret);
std::string random_bytes(std::size_t count);

}  // namespace rmproxy
