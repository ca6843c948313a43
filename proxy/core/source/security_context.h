// Names the security context that a request of ours belongs to: see Outgoing::context.
#pragma once

#include <string>

#include "proxy/core/runtime/callers.h"
#include "proxy/core/runtime/endpoint.h"

namespace rmproxy::core {

inline bool has_message_security(const Endpoint& endpoint) {
  return endpoint.settings().security || endpoint.settings().caller_security;
}

inline std::string context_of(const Endpoint& endpoint, const store::Outbound& sequence) {
  if (!has_message_security(endpoint)) return {};
  if (!sequence.address.empty()) return sequence.context;
  return "sequence " + std::to_string(static_cast<std::int64_t>(sequence.id));
}

inline std::string context_of_plain_hop(const Endpoint& endpoint, const std::string& caller) {
  if (!has_message_security(endpoint)) return {};
  return std::string("caller ").append(identity_of(caller));
}

}  // namespace rmproxy::core
