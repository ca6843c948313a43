#include "proxy/wss/issuance.h"

#include "base/base64.h"
#include "base/digests.h"
#include "policy/namespaces.h"
#include "proxy/security/credentials.h"
#include "proxy/soap/escape.h"
#include "proxy/wss/layout.h"
#include "proxy/wss/names.h"
#include "proxy/wss/trust_parts.h"

namespace rmproxy::wss {
namespace {

using policy::Generation;
using soap::Element;
using Proof = policy::TokenUse::Proof;

// The target's template may be in another generation than the STS speaks.
std::string translated(std::string text, Generation generation) {
  const std::string_view own = uri::trust(generation);
  const std::string_view other =
      uri::trust(generation == Generation::v2005 ? Generation::v2007 : Generation::v2005);
  for (auto at = text.find(other); at != std::string::npos;
       at = text.find(other, at + own.size())) {
    text.replace(at, other.size(), own);
  }
  return text;
}

// A token that is encrypted for the target, or of a kind unknown to us, is named as the STS says.
Result<Token> token_named_in(Element answer) {
  const Element element = answer.child_named("RequestedSecurityToken").first_child();
  if (!element) return Error{"its answer holds no token"};
  if (is_assertion(element)) return assertion_token(element);
  Token token{.element = standalone(element)};
  if (can_be_id(id_of(element))) token.id = id_of(element);
  for (const char* holder : {"RequestedUnattachedReference", "RequestedAttachedReference"}) {
    const Element reference = answer.child_named(holder).first_child();
    if (!reference) continue;
    token.reference = standalone(reference);
    const Element name = reference.first_child();
    if (token.name.empty()) token.name = name.attribute("", "URI").value_or(name.text());
  }
  return token;
}

// An STS may hand out a token that it made earlier. If that seems over, it is our clock that is
// off, and the token lasts as long as it does by the STS's.
Instant expiry_of(const Token& token, Element answer, Instant now) {
  const Element end = answer.child_named("Lifetime").child(uri::wsu, "Expires");
  const Instant stated =
      std::min(token.expires_at, security::parse_date_time(end.text()).value_or(never));
  const Instant latest = now + lifetime_in(answer, now);
  if (stated > now) return std::min(stated, latest);
  const Element element = answer.child_named("RequestedSecurityToken").first_child();
  const auto issued = security::parse_date_time(element.attribute("", "IssueInstant").value_or(""));
  return issued && *issued < stated ? std::min(now + (stated - *issued), latest) : latest;
}

}  // namespace

Issuance::Issuance(TokenOrder order)
    : order_(std::move(order)), entropy_(random_bytes(entropy_size)) {}

std::string Issuance::action() const {
  return fmt::format("{}/RST/Issue", uri::trust(order_.generation));
}

std::string Issuance::key_wishes() const {
  const std::string_view ns = uri::trust(order_.generation);
  if (order_.use.proof == Proof::secret) {
    return fmt::format(
        "<t:KeyType>{0}/SymmetricKey</t:KeyType><t:KeySize>{1}</t:KeySize>{2}"
        "<t:ComputedKeyAlgorithm>{0}/CK/PSHA1</t:ComputedKeyAlgorithm>",
        ns, order_.use.key_size * 8, entropy_element(entropy_, order_.generation));
  }
  if (order_.holder) {
    return fmt::format(
        R"(<t:KeyType>{}/PublicKey</t:KeyType><t:UseKey><KeyInfo xmlns="{}"><X509Data>)"
        "<X509Certificate>{}</X509Certificate></X509Data></KeyInfo></t:UseKey>",
        ns, uri::dsig, to_base64((*order_.holder)->der));
  }
  if (order_.generation == Generation::v2005)
    return "<t:KeyType>http://schemas.xmlsoap.org/ws/2005/05/identity/NoProofKey</t:KeyType>";
  return fmt::format("<t:KeyType>{}/Bearer</t:KeyType>", ns);
}

std::string Issuance::body() const {
  return fmt::format(
      R"(<t:RequestSecurityToken xmlns:t="{0}"><t:RequestType>{0}/Issue</t:RequestType>)"
      R"(<p:AppliesTo xmlns:p="{1}"><a:EndpointReference xmlns:a="{2}"><a:Address>{3}</a:Address>)"
      "</a:EndpointReference></p:AppliesTo>{4}{5}</t:RequestSecurityToken>",
      uri::trust(order_.generation), policy::ns::wsp12, soap::ns::of(AddressingVersion::v2005_08),
      soap::escaped(order_.applies_to), translated(order_.use.wishes, order_.generation),
      key_wishes());
}

Result<Token> Issuance::token_in(const Bytes& response, Instant now) const {
  const soap::Envelope envelope = outline_of(response);
  const Element answer = answer_in(envelope);
  Result<Token> token = token_named_in(answer);
  if (!token) return token;
  if (token->reference.empty() && order_.use.purpose != policy::TokenUse::Purpose::accompanies)
    return Error{"its answer does not say how to refer to its token"};
  if (token->id.empty() && order_.use.is_signed)
    return Error{"its token has no Id by which it could be signed"};
  if (order_.use.proof == Proof::secret) {
    const Result<std::string> key = proof_key_in(answer, entropy_, order_.use.key_size);
    if (!key) return key.error();
    token->key = *key;
  }
  token->expires_at = expiry_of(*token, answer, now);
  return token;
}

}  // namespace rmproxy::wss
