// The messages of OAuth2's client credentials grant (RFC 6749, 4.4).
//
// Promise: no error holds the client's secret.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/http.h"

namespace rmproxy::security {

// Where the client's name and secret go.
enum class ClientProof { basic, form };

struct Grant {
  std::string access_token;
  Duration lifetime;
};

struct OAuth2Client {
  std::shared_ptr<const Url> token_url;
  std::shared_ptr<const http::Transport> transport;
  std::string id;
  std::string secret;
  std::string scope;
  std::map<std::string, std::string> parameters;
  std::optional<ClientProof> proof;  // Unset: whichever the server takes.

  // In each form in which it is sent.
  std::vector<std::string> secrets() const;
  http::Request request(ClientProof shown) const;
  Result<Grant> grant_in(const http::Exchanged& exchanged) const;
};

// Whether a refusal may be only for the place of the client's name and secret.
bool blames_client(const http::ReceivedResponse& refusal);

}  // namespace rmproxy::security
