// Checks callers' JWTs against one issuer, and follows that issuer's keys as they rotate.
//
// Promise: a good token's signature is checked once for each fetch of the keys.
// Failure: a token whose key cannot be fetched gets 503, as nothing is known against it.
// Threads: any.
#pragma once

#include <mutex>
#include <string>
#include <unordered_map>

#include "proxy/security/inquiry.h"
#include "proxy/security/signing_keys.h"
#include "proxy/soap/fault.h"

namespace rmproxy::security {

// Empty unless the Authorization header has one.
std::string_view bearer_token_in(const http::Headers& headers);

struct JwtIssuer {
  std::string name;
  std::string audience;
  std::shared_ptr<const Url> keys_url;
  std::shared_ptr<const Url> discovery_url;  // If there is no keys_url.
  std::shared_ptr<const http::Transport> transport;
  Duration clock_tolerance{0};
};

class JwtVerifier final : public Inquiry {
 public:
  explicit JwtVerifier(JwtIssuer issuer)
      : issuer_(std::move(issuer)), keys_url_(issuer_.keys_url) {}

  Need need_for(std::string_view token, Instant now);
  Result<std::string, soap::Fault> subject_of(std::string_view token, Instant now);

  Result<http::Request> request(Instant now) override;
  bool read(const http::Exchanged& exchanged, Instant now) override;

 private:
  struct Claims {
    std::string objection;  // What is wrong at any time.
    std::string subject;
    Instant not_before;
    Instant expires_at;
  };

  Result<Claims, SigningKeys::Flaw> claims_of(std::string_view token);
  Claims read_claims(std::string_view payload) const;
  Result<> take_document(const http::Exchanged& exchanged);

  const JwtIssuer issuer_;
  std::mutex mutex_;
  std::shared_ptr<const Url> keys_url_;  // Null until it is discovered.
  std::shared_ptr<const SigningKeys> keys_ = std::make_shared<const SigningKeys>();
  std::unordered_map<std::string, Claims> verified_;  // By the token's digest.
  bool has_failed_ = false;
  Pause while_fresh_;
  Pause between_fetches_;
};

}  // namespace rmproxy::security
