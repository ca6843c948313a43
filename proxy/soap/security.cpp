#include "proxy/soap/security.h"

#include "proxy/soap/namespaces.h"

namespace rmproxy::soap {
namespace {

constexpr std::string_view xmldsig = "http://www.w3.org/2000/09/xmldsig#";

UsernameToken read_token(Element token) {
  const Element password = token.child(ns::wsse, "Password");
  return {.user = std::string(token.child(ns::wsse, "Username").text()),
          .password = std::string(password.exact_text()),
          .type = std::string(password.attribute("", "Type").value_or("")),
          .nonce = std::string(token.child(ns::wsse, "Nonce").text()),
          .created = std::string(token.child(ns::wsu, "Created").text())};
}

Timestamp read_timestamp(Element timestamp) {
  return {.created = std::string(timestamp.child(ns::wsu, "Created").text()),
          .expires = std::string(timestamp.child(ns::wsu, "Expires").text())};
}

}  // namespace

bool holds_signature(Element block) { return static_cast<bool>(block.child(xmldsig, "Signature")); }

void read_security(Element block, Span place, Security& security) {
  const std::size_t earlier = security.credentials.size();
  bool holds_more = false;
  const bool is_signed = holds_signature(block);
  for (const Element child : block.children()) {
    if (child.is(ns::wsse, "UsernameToken")) {
      security.ambiguous = security.ambiguous || security.token;
      if (!security.token) security.token = read_token(child);
    } else if (child.is(ns::wsu, "Timestamp")) {
      security.ambiguous = security.ambiguous || security.timestamp;
      if (!security.timestamp) security.timestamp = read_timestamp(child);
      if (is_signed) continue;
    } else {
      holds_more = true;
      continue;
    }
    const std::size_t begin = place.begin + child.outer().begin - block.outer().begin;
    security.credentials.push_back({begin, begin + child.outer().size()});
  }
  if (!holds_more) {
    security.credentials.resize(earlier);
    security.credentials.push_back(place);
  }
}

}  // namespace rmproxy::soap
