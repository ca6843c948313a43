// A security context of WS-SecureConversation, as either side keeps it.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "policy/protection.h"

namespace rmproxy::wss {

struct ContextKey {
  std::string instance;  // Empty for the first.
  std::string bytes;
  Instant expires_at{};
};

struct Context {
  std::string identifier;
  std::vector<ContextKey> keys;  // The newest first, and the first of all last.

  // The initiator's.
  std::string token;  // As it was issued.
  std::string token_id;
  Instant renew_at = never;

  // The recipient's. Without an identifier, it only remembers where to encrypt a callback to.
  std::string caller;
  std::string certificate;  // In DER.
};
using ContextPtr = std::shared_ptr<const Context>;

// One line of ASCII. It is part of the store's format.
std::string to_text(const Context& context);
std::optional<Context> context_in(std::string_view text);

// The keys to keep beside a new one: the latest, as messages may be on their way and answers to a
// Renew lost, and the first, with which Metro endorses every Renew and expects it to be endorsed.
std::vector<ContextKey> earlier_keys(const Context& context);

// A SecurityTokenReference. `target` is a context's identifier, or "#" and the Id of its token.
std::string reference_to(std::string_view target, std::string_view instance,
                         policy::Generation generation);
// For a message that carries the context's token.
std::string reference_within(const Context& context, std::string_view instance,
                             policy::Generation generation);

}  // namespace rmproxy::wss
