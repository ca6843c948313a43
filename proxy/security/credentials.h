// The forms that credentials take on the wire, read and written.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"
#include "proxy/soap/security.h"

namespace rmproxy::security {

enum class Scheme { basic, bearer, oauth2, token_text, token_digest, negotiate, ntlm };

constexpr bool is_token(Scheme scheme) {
  return scheme == Scheme::token_text || scheme == Scheme::token_digest;
}

struct UserAndPassword {
  std::string user;
  std::string password;
};

// Both are of an Authorization header's value. A Basic one that is garbled names no user.
std::optional<UserAndPassword> read_basic(std::string_view authorization);
std::string write_basic(const UserAndPassword& credentials);

// Nothing for a Password of an unknown Type.
std::optional<Scheme> scheme_of(const soap::UsernameToken& token);
// As the UsernameToken Profile defines it. `nonce` and the result are raw bytes.
std::string password_digest(std::string_view nonce, std::string_view created,
                            std::string_view password);

// Each element declares its own namespaces.
std::string write_token(Scheme scheme, const UserAndPassword& credentials, std::string_view nonce,
                        Instant now);
std::string write_timestamp(Instant now);

// An XML Schema dateTime. One without a zone is UTC, as WS-Security prescribes.
std::optional<Instant> parse_date_time(std::string_view text);
std::string format_date_time(Instant instant);

}  // namespace rmproxy::security
