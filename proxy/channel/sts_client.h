// Asks a security token service for the endpoint's IssuedToken.
//
// Promise: no error holds the password, and an answer is verified as a target's is.
// Threads: one inquiry at a time.
#pragma once

#include "proxy/wss/exchange.h"
#include "proxy/wss/issuance.h"

namespace rmproxy::channel {

struct Sts {
  std::shared_ptr<const Url> url;
  std::shared_ptr<const http::Transport> transport;
  soap::Version soap = soap::Version::v1_2;
  std::shared_ptr<const wss::Party> party;
  wss::TokenOrder order;
};

class StsClient final : public security::Inquiry {
 public:
  StsClient(Sts sts, std::shared_ptr<security::TokenKeeper<wss::TokenPtr>> keeper)
      : sts_(std::move(sts)), keeper_(std::move(keeper)) {}

  Result<http::Request> request(Instant now) override;
  bool read(const http::Exchanged& exchanged, Instant now) override;

 private:
  Result<wss::Token> token_in(http::ReceivedResponse response, Instant now);
  std::string refusal_in(const http::ReceivedResponse& response, Instant now) const;

  const Sts sts_;
  const std::shared_ptr<security::TokenKeeper<wss::TokenPtr>> keeper_;
  std::optional<wss::Issuance> issuance_;
  wss::Exchange exchange_;
};

}  // namespace rmproxy::channel
