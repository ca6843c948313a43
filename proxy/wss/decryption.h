// Puts plaintext in the place of what is encrypted. The result is not yet to be believed.
//
// Failure: throws a Refusal.
#pragma once

#include <vector>

#include "proxy/wss/named_keys.h"

namespace rmproxy::wss {

struct Decrypted {
  bool was_encrypted(soap::Span span) const;

  soap::Envelope envelope;
  std::vector<soap::Span> plaintexts;
};

Decrypted decrypt_envelope(const Exchange& exchange, const soap::Envelope& envelope,
                           const Layout& layout, NamedKeys& keys, const soap::Limits& limits);

}  // namespace rmproxy::wss
