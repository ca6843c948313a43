#include "proxy/wss/ciphers.h"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/kdf.h>

#include <array>
#include <climits>
#include <stdexcept>

#include "proxy/wss/openssl.h"

namespace rmproxy::wss {
namespace {

constexpr std::size_t block_size = 16;  // And that of GCM's tag.
constexpr std::size_t gcm_nonce_size = 12;

// These calls fail only for want of memory, and no message must leave half protected.
void must(int status) {
  if (status != 1) throw std::runtime_error("OpenSSL could not protect a message");
}

const EVP_CIPHER* cipher_of(const policy::Suite& suite) {
  const auto fetch = [](const char* name) { return EVP_CIPHER_fetch(nullptr, name, nullptr); };
  static const std::array all = {fetch("AES-128-CBC"), fetch("AES-192-CBC"), fetch("AES-256-CBC"),
                                 fetch("AES-128-GCM"), fetch("AES-192-GCM"), fetch("AES-256-GCM")};
  return all.at(suite.key_size / 8 - 2 + (suite.gcm ? 3 : 0));
}

OSSL_PARAM text_parameter(const char* name, const char* text) {
  return OSSL_PARAM_construct_utf8_string(name, const_cast<char*>(text), 0);
}

OSSL_PARAM bytes_parameter(const char* name, std::string_view bytes) {
  return OSSL_PARAM_construct_octet_string(name, const_cast<char*>(bytes.data()), bytes.size());
}

auto new_hmac(const char* digest) {
  static EVP_MAC* const method = EVP_MAC_fetch(nullptr, "HMAC", nullptr);
  auto context = owned(EVP_MAC_CTX_new(method), EVP_MAC_CTX_free);
  const std::array parameters = {text_parameter(OSSL_MAC_PARAM_DIGEST, digest),
                                 OSSL_PARAM_construct_end()};
  must(EVP_MAC_CTX_set_params(context.get(), parameters.data()));
  return context;
}

}  // namespace

std::string hmac(policy::Hash hash, std::string_view key, std::string_view data) {
  // Making one takes longer than using it.
  thread_local const std::array contexts = {new_hmac("SHA1"), new_hmac("SHA256")};
  EVP_MAC_CTX* context = contexts.at(hash == policy::Hash::sha1 ? 0 : 1).get();
  std::string code(EVP_MAX_MD_SIZE, '\0');
  std::size_t size = 0;
  must(EVP_MAC_init(context, raw(key), key.size(), nullptr));
  must(EVP_MAC_update(context, raw(data), data.size()));
  must(EVP_MAC_final(context, room_in(code), &size, code.size()));
  code.resize(size);
  return code;
}

// It is the expansion of TLS 1.0, with one hash.
std::string p_sha1(std::string_view secret, std::string_view seed, std::size_t size) {
  static EVP_KDF* const method = EVP_KDF_fetch(nullptr, "TLS1-PRF", nullptr);
  const auto context = owned(EVP_KDF_CTX_new(method), EVP_KDF_CTX_free);
  const std::array parameters = {
      text_parameter(OSSL_KDF_PARAM_DIGEST, "SHA1"), bytes_parameter(OSSL_KDF_PARAM_SECRET, secret),
      bytes_parameter(OSSL_KDF_PARAM_SEED, seed), OSSL_PARAM_construct_end()};
  std::string key(size, '\0');
  must(EVP_KDF_derive(context.get(), room_in(key), size, parameters.data()));
  return key;
}

std::string encrypt(const policy::Suite& suite, std::string_view key, std::string_view plain) {
  must(plain.size() < INT_MAX - 2 * block_size && key.size() == suite.key_size);
  std::string sealed = random_bytes(suite.gcm ? gcm_nonce_size : block_size);
  const std::size_t start = sealed.size();
  sealed.resize(start + plain.size() + block_size);
  unsigned char* out = room_in(sealed) + start;
  const auto context = owned(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  int most = 0;
  int last = 0;
  must(EVP_EncryptInit_ex2(context.get(), cipher_of(suite), raw(key), raw(sealed), nullptr));
  must(EVP_EncryptUpdate(context.get(), out, &most, raw(plain), static_cast<int>(plain.size())));
  must(EVP_EncryptFinal_ex(context.get(), out + most, &last));
  if (suite.gcm) {
    must(EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_AEAD_GET_TAG, block_size, out + most + last));
  } else {
    sealed.resize(start + static_cast<std::size_t>(most + last));
  }
  return sealed;
}

std::optional<std::string> decrypt(const policy::Suite& suite, std::string_view key,
                                   std::string_view sealed) {
  const std::size_t start = suite.gcm ? gcm_nonce_size : block_size;
  if (key.size() != suite.key_size || sealed.size() < start + block_size ||
      sealed.size() > INT_MAX) {
    return std::nullopt;
  }
  std::string tag(suite.gcm ? sealed.substr(sealed.size() - block_size) : "");
  const std::string_view in = sealed.substr(start, sealed.size() - start - tag.size());
  std::string plain(in.size(), '\0');
  const auto context = owned(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  int size = 0;
  must(EVP_DecryptInit_ex2(context.get(), cipher_of(suite), raw(key), raw(sealed), nullptr));
  // Only the last byte of the padding means anything, where OpenSSL would check them all.
  EVP_CIPHER_CTX_set_padding(context.get(), 0);
  if (suite.gcm) EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_AEAD_SET_TAG, block_size, tag.data());
  const bool is_whole = EVP_DecryptUpdate(context.get(), room_in(plain), &size, raw(in),
                                          static_cast<int>(in.size())) == 1 &&
                        EVP_DecryptFinal_ex(context.get(), room_in(plain) + size, &size) == 1;
  ERR_clear_error();
  const std::size_t padding = suite.gcm ? 0 : static_cast<unsigned char>(plain.back());
  if (!is_whole || padding > block_size || (padding == 0 && !suite.gcm)) return std::nullopt;
  plain.resize(plain.size() - padding);
  return plain;
}

}  // namespace rmproxy::wss
