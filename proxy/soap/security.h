// The credentials in a message's WS-Security header. Reading them checks nothing.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proxy/soap/outline.h"

namespace rmproxy::soap {

// Values are as written, and empty if absent. All but the password are trimmed.
struct UsernameToken {
  std::string user;
  std::string password;
  std::string type;   // The Password's Type, a URI.
  std::string nonce;  // Still in base64.
  std::string created;
};

struct Timestamp {
  std::string created;
  std::string expires;
};

struct Security {
  std::optional<UsernameToken> token;
  std::optional<Timestamp> timestamp;
  bool ambiguous = false;         // There are several tokens or timestamps; these are the first.
  std::vector<Span> credentials;  // What remove_credentials() takes out of the payload's head.
};

// Such a Security header keeps its Timestamp, which a signature usually covers.
bool holds_signature(Element block);

// Adds a Security header block, which lies at `place` in the payload's head.
void read_security(Element block, Span place, Security& security);

}  // namespace rmproxy::soap
