// Who may use an endpoint, and the checks that tell who a request is from.
//
// Promise: a refusal never says whether it was the name or the password that was wrong.
// Threads: any.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/http.h"
#include "base/result.h"
#include "proxy/security/addresses.h"
#include "proxy/security/credentials.h"
#include "proxy/soap/message.h"

namespace rmproxy::security {

class JwtVerifier;

// Before the subject of a JWT that is no account's, to make a caller's name.
inline constexpr std::string_view jwt_prefix = "jwt:";

// A caller that has both a password and a certificate must show both.
struct Account {
  std::string name;
  std::string password;
  std::string subject;    // Of its certificate, as in RFC 2253.
  std::string principal;  // In Kerberos. It stands alone.
  std::string jwt_subject;
};

// The caller, or null if no check so far has asked for one.
using Verdict = Result<const Account*, soap::Fault>;

struct Gate {
  std::vector<AddressRange> allow_from;    // Empty: any address.
  std::vector<AddressRange> replies_from;  // Taken for the target, at its callback address.
  std::map<std::string, Account, std::less<>> accounts;  // By name.
  std::vector<Scheme> schemes;                           // How a password may come.
  bool require_timestamp = false;
  Duration clock_tolerance = std::chrono::minutes(5);
  bool public_wsdl = false;
  std::shared_ptr<JwtVerifier> jwt;  // Null: a bearer token is not ours to check.

  bool has_callers() const { return !accounts.empty() || jwt; }
  bool takes(Scheme scheme) const;
  bool takes_negotiate() const;

  Verdict check_address(const http::ReceivedRequest& request) const;
  // All that can be told without the body.
  Verdict check_head(const http::ReceivedRequest& request) const;
  // All but whether a token has been used before. `message` is null if there is no envelope.
  Verdict check(const http::ReceivedRequest& request, const soap::Message* message,
                Instant now) const;

  // Empty unless the request has a token for `jwt`. If it has, check_jwt() stands in for both
  // checks, and gives the caller's name.
  std::string_view jwt_in(const http::ReceivedRequest& request) const;
  Result<std::string, soap::Fault> check_jwt(const http::ReceivedRequest& request,
                                             const soap::Message* message, Instant now) const;
};

// Takes out the credentials in the caller's own name. Any others are meant for the target.
void remove_own_credentials(const Account& account, http::Headers& headers, soap::Message& message);

// A fault with one of WS-Security's codes, such as "FailedAuthentication".
soap::Fault security_fault(std::string code, std::string reason, int http_status = 403);

}  // namespace rmproxy::security
