// Who a caller is, as the text that records hold:
//
//     name:alice                 it has proved that to us
//     credentials:DIGEST@PLACE   it shows credentials that only the target can check
//     192.0.2.7                  it shows none
//
// Credentials change, as when a token is refreshed. The place stays: it is a digest of the address,
// the kind of credentials, and any user's name in them. It proves nothing by itself, so it opens
// only what its caller also knows the secret of, such as a sequence or a ticket.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include "base/text.h"

namespace rmproxy::core {

inline constexpr std::string_view credentials_prefix = "credentials:";

inline constexpr std::string_view name_prefix = "name:";

// Empty unless it has proved one.
constexpr std::string_view proven_name_of(std::string_view caller) {
  return caller.starts_with(name_prefix) ? caller.substr(name_prefix.size()) : "";
}

// All of it but the place.
constexpr std::string_view identity_of(std::string_view caller) {
  return caller.starts_with(credentials_prefix) ? caller.substr(0, caller.find('@')) : caller;
}

// Empty unless it shows credentials.
constexpr std::string_view place_of(std::string_view caller) {
  caller.remove_prefix(identity_of(caller).size());
  return caller.empty() ? caller : caller.substr(1);
}

constexpr bool may_be_same_caller(std::string_view a, std::string_view b) {
  return identity_of(a) == identity_of(b) || (!place_of(a).empty() && place_of(a) == place_of(b));
}

// The security context of a caller's request. Unset on the target's side, where it opens nothing
// and bars nothing.
using ShownContext = std::optional<std::string_view>;

// What belongs to a context is there only for that context.
constexpr bool may_reach(ShownContext shown, std::string_view owning_context) {
  return !shown || owning_context.empty() || *shown == owning_context;
}

// Identifiers that a partner chose are unique only for that partner.
inline std::string scoped(const std::string& endpoint, const std::string& caller,
                          const std::string& identifier) {
  std::string key;
  append(key, endpoint, "\n", identity_of(caller), "\n", identifier);
  return key;
}

}  // namespace rmproxy::core
