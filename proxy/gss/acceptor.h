// Checks the Kerberos ticket with which a caller logs in by Negotiate.
//
// Threads: any but a loop's, since it reads the keytab and writes Kerberos's replay cache.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace rmproxy::gss {

struct Accepted {
  std::string principal;  // name@REALM
  std::string token;      // Our own proof, for the caller.
};

Result<Accepted> accept(const std::string& keytab, std::string_view token);

}  // namespace rmproxy::gss
