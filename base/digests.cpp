#include "base/digests.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <boost/algorithm/hex.hpp>
#include <cstdlib>

namespace rmproxy {
namespace {

unsigned char* room_in(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

}  // namespace

std::string sha1(std::string_view bytes) {
  static const EVP_MD* const method = EVP_MD_fetch(nullptr, "SHA1", nullptr);
  std::string digest(EVP_MD_get_size(method), '\0');
  EVP_Digest(bytes.data(), bytes.size(), room_in(digest), nullptr, method, nullptr);
  return digest;
}

std::string sha256(std::string_view bytes) { return std::string(bytes_of(sha256_of(bytes))); }

// For a small message, the way through EVP adds a third to the cost.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
Sha256 sha256_of(std::string_view bytes) {
  SHA256_CTX context;
  Sha256 digest{};
  SHA256_Init(&context);
  SHA256_Update(&context, bytes.data(), bytes.size());
  SHA256_Final(reinterpret_cast<unsigned char*>(digest.data()), &context);
  return digest;
}
#pragma GCC diagnostic pop

std::string to_hex(std::string_view bytes) {
  std::string hex(bytes.size() * 2, '0');
  boost::algorithm::hex_lower(bytes.begin(), bytes.end(), hex.begin());
  return hex;
}

std::string digest_of(std::string_view bytes) {
  return to_hex(std::string_view(sha256(bytes)).substr(0, 16));
}

std::string fingerprint(std::initializer_list<std::string_view> pieces) {
  std::string digests;
  for (const std::string_view piece : pieces) digests += sha256(piece);
  return sha256(digests);
}

// By their hashes, so that the length stays secret too.
bool is_same_secret(std::string_view guess, std::string_view secret) {
  const std::string expected = sha256(secret);
  return CRYPTO_memcmp(sha256(guess).data(), expected.data(), expected.size()) == 0;
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  // Secrets that could be guessed would be worse than stopping.
  if (RAND_bytes(room_in(bytes), static_cast<int>(count)) != 1) std::abort();
  return bytes;
}

}  // namespace rmproxy
