// Who the proxy is to Kerberos or NTLM, and why it may fail to be.
#pragma once

#include <string>

namespace rmproxy::gss {

struct Identity {
  std::string service_at(const std::string& host) const {
    return service.empty() ? service_class + '/' + host : service;
  }

  std::string user;  // name, name@REALM or, for NTLM, DOMAIN\name.
  std::string password;
  std::string keytab;   // A file, in place of the password.
  std::string service;  // The target's principal, if it is given.
  std::string service_class = "HTTP";
};

struct Refusal {
  enum class Kind {
    other,
    password,  // Each further try counts toward locking the account.
    no_realm,  // No KDC is known for the user.
  };
  Kind kind = Kind::other;
  std::string cause;
};

}  // namespace rmproxy::gss
