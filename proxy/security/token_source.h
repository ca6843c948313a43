// Asks an OAuth2 server for the endpoint's token.
//
// Threads: any, but one inquiry at a time.
#pragma once

#include "proxy/security/oauth2.h"
#include "proxy/security/token_keeper.h"

namespace rmproxy::security {

class TokenSource final : public Inquiry, public TokenKeeper<std::string> {
 public:
  explicit TokenSource(OAuth2Client client)
      : client_(std::move(client)), proof_(client_.proof.value_or(ClientProof::basic)) {}

  const OAuth2Client& client() const { return client_; }

  Result<http::Request> request(Instant /*now*/) override { return client_.request(proof_); }
  bool read(const http::Exchanged& exchanged, Instant now) override;

 private:
  const OAuth2Client client_;
  ClientProof proof_;
  std::optional<Error> first_refusal_;  // While the other proof is being tried.
};

}  // namespace rmproxy::security
