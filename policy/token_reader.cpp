#include "policy/token_reader.h"

namespace rmproxy::policy {
namespace {

using Proof = TokenUse::Proof;

Proof proof_of(std::string_view key_type) {
  if (key_type.ends_with("/SymmetricKey")) return Proof::secret;
  return key_type.ends_with("/PublicKey") ? Proof::certificate : Proof::none;
}

void read_template(const xmlNode* element, TokenUse& token) {
  for (const xmlNode* wish : xml::children(element)) {
    if (xml::name_of(wish) == "KeyType") {
      token.proof = proof_of(xml::text_of(wish));
    } else if (xml::name_of(wish) == "KeySize") {
      token.key_size = parse_integer<std::uint16_t>(xml::text_of(wish)).value_or(0) / 8U;
    } else {
      token.wishes += xml::standalone(wish);
    }
  }
}

void read_issuance(const xmlNode* assertion, TokenUse& token) {
  for (const xmlNode* child : xml::children(assertion)) {
    const std::string_view name = xml::name_of(child);
    if (name == "RequestSecurityTokenTemplate") read_template(child, token);
    if (name == "Claims") token.wishes += xml::standalone(child);
    if (name != "Issuer") continue;
    for (const xmlNode* part : xml::children(child)) {
      if (xml::name_of(part) == "Address") token.issuer = xml::text_of(part);
    }
  }
}

}  // namespace

std::optional<TokenUse> read_token(const xmlNode* assertion, TokenUse::Purpose purpose,
                                   bool is_asymmetric) {
  const auto* name = std::ranges::find(token_names, xml::name_of(assertion));
  if (name == token_names.end()) return std::nullopt;
  TokenUse token{.kind = static_cast<TokenUse::Kind>(name - token_names.begin()),
                 .purpose = purpose};
  if (token.is_windows()) return token;
  // Nobody tells us the secret of an assertion that we did not ask for.
  if (is_asymmetric || token.kind == TokenUse::Kind::saml) token.proof = Proof::certificate;
  if (purpose == TokenUse::Purpose::accompanies) token.proof = Proof::none;
  if (token.kind == TokenUse::Kind::issued) read_issuance(assertion, token);
  return token;
}

}  // namespace rmproxy::policy
