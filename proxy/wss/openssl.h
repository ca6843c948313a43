// Small adapters between OpenSSL's types and ours.
#pragma once

#include <openssl/evp.h>

#include <memory>
#include <string>
#include <string_view>

#include "base/digests.h"
#include "policy/protection.h"

namespace rmproxy::wss {

template <typename T, typename Free>
std::unique_ptr<T, Free> owned(T* object, Free free) {
  return {object, free};
}

inline const unsigned char* raw(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

inline unsigned char* room_in(std::string& bytes) {
  return reinterpret_cast<unsigned char*>(bytes.data());
}

inline const EVP_MD* method_of(policy::Hash hash) {
  static const EVP_MD* const weak = EVP_MD_fetch(nullptr, "SHA1", nullptr);
  static const EVP_MD* const strong = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return hash == policy::Hash::sha1 ? weak : strong;
}

inline std::string hash_of(policy::Hash hash, std::string_view bytes) {
  return hash == policy::Hash::sha1 ? sha1(bytes) : sha256(bytes);
}

}  // namespace rmproxy::wss
