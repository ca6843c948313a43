// The credentials that the proxy shows to a target.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/http.h"
#include "proxy/security/credentials.h"
#include "proxy/soap/fault.h"

namespace rmproxy::security {

struct Login {
  std::optional<Scheme> scheme;
  UserAndPassword credentials;
  std::string bearer_token;
  bool timestamp = false;

  // Whether messages get a WS-Security header, and so the target's answers may have one for us.
  bool is_in_envelope() const { return timestamp || (scheme && is_token(*scheme)); }
  // Empty unless the scheme is one of HTTP's.
  std::string authorization() const;
  // Puts that in place of any other.
  void authorize(http::Headers& headers) const;

  // The last thing done to each transmission: every header is in place, and no byte of the
  // envelope changes afterwards. Signing belongs at its end.
  void secure(http::Request& request, Instant now, std::string_view nonce) const;
};

// Whether a target turned the message down for its WS-Security header.
bool is_about_security(const soap::Fault& fault);

}  // namespace rmproxy::security
