// The messages of WS-Trust that get an IssuedToken from a security token service.
#pragma once

#include <optional>

#include "proxy/wss/certificates.h"
#include "proxy/wss/token.h"

namespace rmproxy::wss {

struct TokenOrder {
  policy::TokenUse use;           // With its key's size.
  policy::Generation generation;  // The STS's.
  std::string applies_to;
  std::optional<Certificate> holder;  // If the token is to name our certificate as its proof.
};

// One exchange.
class Issuance {
 public:
  explicit Issuance(TokenOrder order);

  std::string action() const;
  std::string body() const;
  // Takes a whole envelope. The token expires by our clock.
  Result<Token> token_in(const Bytes& response, Instant now) const;

 private:
  std::string key_wishes() const;

  TokenOrder order_;
  std::string entropy_;
};

}  // namespace rmproxy::wss
