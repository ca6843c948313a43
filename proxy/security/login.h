// The credentials and HTTP headers that the proxy shows to a target.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/http.h"
#include "proxy/security/credentials.h"
#include "proxy/soap/fault.h"

namespace rmproxy::security {

class TokenSource;

struct AddedHeader {
  std::string name;
  std::string value;
  bool is_secret = false;
};

// CGI and the servers that follow it read "-" and "_" as one.
bool is_same_header(std::string_view one, std::string_view other);

struct Login {
  std::optional<Scheme> scheme;
  UserAndPassword credentials;
  std::string bearer_token;
  bool timestamp = false;
  std::vector<AddedHeader> added_headers;
  std::vector<std::string> stripped_headers;
  std::shared_ptr<TokenSource> tokens;  // For OAuth2, whose header is left to channel::Bearer.
  std::string keytab;
  std::string service_principal;
  bool demands_proof = false;      // Kerberos's mutual authentication.
  bool follows_challenge = false;  // Negotiate or NTLM takes over if the target asks for it.

  // Such a login is a handshake around the request: see negotiate/logins.h.
  bool is_windows() const { return scheme == Scheme::negotiate || scheme == Scheme::ntlm; }
  bool may_be_windows() const { return follows_challenge || is_windows(); }
  bool has_credentials() const { return !keytab.empty() || !secrets().empty(); }

  bool does_nothing() const {
    return !scheme && !timestamp && added_headers.empty() && stripped_headers.empty();
  }
  // In each form in which a target may repeat them.
  std::vector<std::string> secrets() const;

  // Whether messages get a WS-Security header, and so the target's answers may have one for us.
  bool is_in_envelope() const { return timestamp || (scheme && is_token(*scheme)); }
  // Empty unless the scheme is one of HTTP's.
  std::string authorization() const;
  // Strips headers, and puts that and the added ones in place of any others of their names.
  void authorize(http::Headers& headers) const;

  // The last thing done to each transmission: every header is in place, and no byte of the
  // envelope changes afterwards. Signing belongs at its end.
  void secure(http::Request& request, Instant now, std::string_view nonce) const;
};

// Whether a target turned the message down for its WS-Security header.
bool is_about_security(const soap::Fault& fault);

}  // namespace rmproxy::security
