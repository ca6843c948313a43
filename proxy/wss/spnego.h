// The legs of WS-Trust that carry a SPNEGO handshake and end with a token. They are not protected.
//
// Promise: the token's key was encrypted by the party that the handshake was with.
#pragma once

#include <optional>

#include "proxy/security/windows_account.h"
#include "proxy/wss/token.h"

namespace rmproxy::wss {

class SpnegoLegs {
 public:
  SpnegoLegs(const policy::Protection& protection, SpnegoDialect dialect,
             std::shared_ptr<security::SpnegoHandshake> handshake);

  bool is_first() const { return count_ == 1; }
  std::string action() const;
  const std::string& body() const { return body_; }
  // Takes a whole envelope. Nothing if there is a further leg.
  Result<std::optional<Token>> read(const Bytes& response, Instant now);

 private:
  void write(std::string_view name, std::string_view content);
  Result<Token> token_in(const soap::Envelope& envelope, Instant now);

  policy::Generation generation_;
  SpnegoDialect dialect_;
  std::shared_ptr<security::SpnegoHandshake> handshake_;
  std::string label_;
  int count_ = 0;
  std::string body_;
  std::string transcript_;  // Every leg and answer, in canonical form.
};

}  // namespace rmproxy::wss
