// Puts fresh credentials into the WS-Security header of a message that is about to leave.
#pragma once

#include <string>

#include "base/bytes.h"
#include "base/headers.h"

namespace rmproxy::soap {

// Elements that declare their own namespaces. Either may be empty.
struct FreshCredentials {
  std::string timestamp;
  std::string token;
};

// The header for the ultimate receiver is made or dropped as needed. Its Timestamp goes unless it
// is signed, and its UsernameToken goes if there is a fresh one. Every other byte stays, as does a
// body that fill() did not write. The time taken grows with the Header, not with the Body.
void renew_credentials(const http::Headers& headers, Chunks& body, const FreshCredentials& fresh);

}  // namespace rmproxy::soap
