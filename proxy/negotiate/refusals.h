// Words the failure of a Windows login, over HTTP or in the message.
#pragma once

#include <fmt/core.h>

#include <string_view>

#include "proxy/gss/identity.h"

namespace rmproxy::negotiate {

// `clock` is from security::clock_complaint().
inline gss::Refusal refusal_by_target(bool is_kerberos, std::string_view reason,
                                      std::string_view clock) {
  if (!is_kerberos) {
    return {gss::Refusal::Kind::password,
            fmt::format("the password is wrong, or the user unknown or not let in; correct it and "
                        "reload (the target refused NTLM: {})",
                        reason)};
  }
  return {.cause = fmt::format(
              "{} (the target refused the ticket: {})",
              clock.empty() ? "check service_principal, the target's keys and the account's rights"
                            : clock,
              reason)};
}

inline std::string cause_for(std::string_view user, const gss::Refusal& refusal) {
  return fmt::format("cannot log in as {}: {}", user, refusal.cause);
}

}  // namespace rmproxy::negotiate
