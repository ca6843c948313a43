// The keys that one outgoing message is protected with, and the tokens that tell its receiver so.
//
// Failure: throws a Refusal if a certificate that it needs is missing or out of date.
#pragma once

#include <string>
#include <vector>

#include "proxy/wss/exchange.h"

namespace rmproxy::wss {

class OwnKeys {
 public:
  struct Key {
    std::string bytes;  // Empty for our private key.
    std::string reference;
    bool is_of_context = false;  // So it endorses no header.
  };

  OwnKeys(Exchange& exchange, Instant now);

  std::string new_id();

  // Call each at most once.
  Key for_primary_signature();
  std::vector<Key> for_endorsements();
  Key for_encryption();

  const std::string& tokens() const { return tokens_; }  // Each before any that refers to it.
  // Tells the receiver to decrypt the elements with these Ids.
  std::string manifest(const std::vector<std::string>& ids);

 private:
  const Key& symmetric_key();
  Key context_key();
  Key token_key();
  Key derived(const Key& base, std::size_t size);
  Key private_key(const policy::CertificateUse& use);
  std::string name(const Certificate& certificate, const policy::CertificateUse& use);
  const Certificate& own_certificate() const;
  const Certificate& partner() const;

  Exchange& exchange_;
  const policy::Protection& protection_;
  Instant now_;
  std::string id_stem_;
  int ids_ = 0;
  std::string tokens_;
  std::optional<Key> shared_;  // Under an asymmetric binding, for this message alone.
};

}  // namespace rmproxy::wss
