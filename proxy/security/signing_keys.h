// An issuer's public keys (RFC 7517), and the check of a token's signature, which is cjose's.
//
// Promise: only RSA of 2048 bits or more and ECDSA pass; never "none", HMAC, or a key that the
//          token itself holds or points to.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace rmproxy::security {

class SigningKeys {
 public:
  enum class Flaw { malformed, algorithm, unknown_key, signature };

  // Keys of other kinds, or for other uses, are left out.
  static SigningKeys in(std::string_view key_set);

  bool empty() const { return keys_.empty(); }
  Result<std::string, Flaw> verified_payload(std::string_view token) const;

 private:
  struct Key;
  std::vector<std::shared_ptr<const Key>> keys_;
};

}  // namespace rmproxy::security
