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

void check_room_for_tree(std::string_view text);

class Canonical {
 public:
  // From the root down, how many elements come before it among its siblings.
  using Place = std::initializer_list<std::size_t>;

  // Unless `with_body`, the Body is not read and must not be asked for.
  Canonical(const soap::Envelope& envelope, bool with_body);
  // A document of our own, made of parts that have been scanned.
  explicit Canonical(Bytes document);

  // `prefixes` is an InclusiveNamespaces list.
  std::string text(soap::Element element, std::string_view prefixes) const;
  // These two are of the root.
  std::string text() const;
  bool has_default_namespace() const;
  std::string digest(soap::Element element, policy::Hash hash,
                     std::string_view prefixes = {}) const;
  std::string digest(Place place, policy::Hash hash) const;

 private:
  soap::Element root_;
  std::shared_ptr<_xmlDoc> tree_;
};

}  // namespace rmproxy::wss
