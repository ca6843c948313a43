// Finds the keys that an incoming message names. Whether they are the right ones is for its caller.
//
// Promise: one message has at most one wrapped key and one context.
// Failure: throws a Refusal.
#pragma once

#include <functional>

#include "proxy/wss/exchange.h"
#include "proxy/wss/layout.h"
#include "proxy/wss/refusal.h"

namespace rmproxy::wss {

using FindContext = std::function<ContextPtr(const std::string& identifier)>;

struct NamedKey {
  // The second is the key that a request brought, in an EncryptedKey or with its ProtectionToken.
  enum class Origin { certificate, wrapped, context };

  Origin origin = Origin::certificate;
  std::string bytes;
  std::optional<Certificate> certificate;
};

class NamedKeys {
 public:
  // The exchange gains the context and the wrapped key that the message names.
  NamedKeys(Exchange& exchange, const FindContext& find_context, Instant now)
      : exchange_(exchange), find_context_(find_context), now_(now) {}

  NamedKey in(soap::Element key_info, const Layout& layout);
  NamedKey wrapped_in(soap::Element encrypted_key);
  // From now on the kind of a refusal could tell something of a plaintext, so there is one kind.
  void note_decryption() { has_decrypted_ = true; }

 private:
  NamedKey named_by(soap::Element token_reference, const Layout& layout, bool may_be_derived);
  NamedKey identified_by(soap::Element identifier, const Layout& layout);
  bool names_our_token(std::string_view name) const;
  NamedKey derived_by(soap::Element token, const Layout& layout);
  NamedKey of_context(std::string_view identifier, std::string_view instance);
  Refusal context_refusal(std::string_view identifier, std::string_view problem) const;
  Certificate certificate_in(soap::Element token) const;
  NamedKey certificate_where(const Layout& layout,
                             const std::function<int(const Certificate&)>& likeness) const;

  Exchange& exchange_;
  const FindContext& find_context_;
  Instant now_;
  bool has_decrypted_ = false;
  std::optional<WrappedKey> own_wrapped_key_;  // Under an asymmetric binding.
};

}  // namespace rmproxy::wss
