// Exclusive XML canonicalisation, by libxml2.
//
// Failure: each throws a Refusal if the XML has no canonical form, or too many nodes for a tree.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "policy/protection.h"
#include "proxy/soap/envelope.h"

namespace rmproxy::wss {

inline constexpr std::size_t max_nodes = 1'000'000;

class Canonical {
 public:
  // Unless `with_body`, the Body is not read and must not be asked for.
  Canonical(const soap::Envelope& envelope, bool with_body);
  ~Canonical();

  // `prefixes` is an InclusiveNamespaces list.
  std::string text(soap::Element element, std::string_view prefixes) const;
  std::string digest(soap::Element element, policy::Hash hash,
                     std::string_view prefixes = {}) const;

  // Of a whole document of our own.
  static std::string digest(std::string_view document, policy::Hash hash);

 private:
  struct Tree;
  soap::Element root_;
  std::unique_ptr<Tree> tree_;
};

}  // namespace rmproxy::wss
