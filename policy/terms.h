// What one alternative of a policy says, whichever vendor's assertions it says it in.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/dialects.h"
#include "base/time.h"
#include "policy/protection.h"

namespace rmproxy::policy {

enum class WindowsLogin { none, negotiate, ntlm };

struct Security {
  bool https = false;
  bool client_certificate = false;
  bool http_basic = false;
  UsernameToken username_token = UsernameToken::none;
  bool timestamp = false;
  WindowsLogin windows = WindowsLogin::none;
  bool operator==(const Security&) const = default;
};

// WS-SecurityPolicy, as one subject states it.
struct MessageSecurity {
  std::string binding;    // The assertion's name. Empty if the subject has none.
  Protection protection;  // Without a binding, only its tokens and its coverage count.
  std::vector<std::string> unsupported;  // They lapse where the binding is ignored.
  bool operator==(const MessageSecurity&) const = default;
};

// Unset means that the policy is silent.
struct Terms {
  bool reliable = false;                // It has an RMAssertion,
  std::optional<RmVersion> rm_version;  // which names a version unless it is Sandesha2's.
  std::optional<bool> enable_wsrm;      // SAP's switch on an operation.
  std::optional<AddressingVersion> addressing;
  std::optional<Duration> inactivity_timeout;
  std::optional<Duration> base_retransmission_interval;
  std::optional<Duration> acknowledgement_interval;
  std::optional<bool> exponential_backoff;
  std::optional<Assurance> assurance;
  std::optional<bool> in_order;
  bool sequence_transport_security = false;
  bool needs_callback = false;  // Nothing comes back on the HTTP response.
  bool mtom = false;
  bool sequence_str = false;
  bool composite_duplex = false;
  Security security;
  MessageSecurity message;
  // In terms that were chosen or are to be published: set if messages are signed or encrypted. The
  // UsernameToken and the Timestamp are then here, and not in `security`.
  const Protection* protection() const {
    return needs_keys(message.protection) ? &message.protection : nullptr;
  }

  // Names of assertions that the proxy cannot honour: at all, or without a transport binding.
  std::vector<std::string> unsupported;
  std::vector<std::string> unsupported_without_https;

  bool operator==(const Terms&) const = default;
};

}  // namespace rmproxy::policy
