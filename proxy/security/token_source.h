// The one OAuth2 token of an endpoint: when it is asked for, renewed and given up.
//
// Promise: a token is in memory only, and goes with the settings that it was asked for under.
// Threads: any.
#pragma once

#include <mutex>

#include "proxy/security/inquiry.h"
#include "proxy/security/oauth2.h"

namespace rmproxy::security {

class TokenSource final : public Inquiry {
 public:
  explicit TokenSource(OAuth2Client client)
      : client_(std::move(client)), proof_(client_.proof.value_or(ClientProof::basic)) {}

  const OAuth2Client& client() const { return client_; }

  struct Offer {
    Need need;
    Result<std::string> token;
  };
  Offer offer(Instant now) const;

  // What the target made of a token. on_refused() is true if another one is worth trying.
  void on_accepted(std::string_view token);
  bool on_refused(std::string_view token, Instant now);

  http::Request request() override;
  bool read(const http::Exchanged& exchanged, Instant now) override;

 private:
  void keep(Grant grant, Instant now);

  const OAuth2Client client_;
  mutable std::mutex mutex_;
  ClientProof proof_;
  std::optional<Error> first_refusal_;  // While the other proof is being tried.
  std::string token_;
  Instant renew_at_;
  Instant good_until_;
  Error failure_;
  Pause after_failure_;
  Pause after_refusal_;  // A target that takes no token must not cost one for each message.
};

}  // namespace rmproxy::security
