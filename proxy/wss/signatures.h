// Checks the signatures of a Security header. Who made them, and whether that will do, is left
// open.
//
// Failure: throws a Refusal.
#pragma once

#include <vector>

#include "proxy/wss/named_keys.h"

namespace rmproxy::wss {

struct Signature {
  bool covers(soap::Element part) const;  // That very element.

  soap::Element element;
  NamedKey key;
  std::string value;
  std::vector<soap::Element> parts;
};

// A certificate's must be one that the party trusts.
std::vector<Signature> check_signatures(const Exchange& exchange, const soap::Envelope& envelope,
                                        const Layout& layout, NamedKeys& keys, Instant now);

}  // namespace rmproxy::wss
