#include "proxy/wss/token.h"

#include "base/base64.h"
#include "base/digests.h"
#include "proxy/security/credentials.h"
#include "proxy/soap/escape.h"
#include "proxy/wss/canonical.h"
#include "proxy/wss/layout.h"
#include "proxy/wss/markup.h"
#include "proxy/wss/names.h"
#include "proxy/wss/trust_parts.h"

namespace rmproxy::wss {
namespace {

constexpr std::string_view saml1 = "urn:oasis:names:tc:SAML:1.0:assertion";
constexpr std::string_view saml2 = "urn:oasis:names:tc:SAML:2.0:assertion";
constexpr std::string_view kerberos_request =
    "http://docs.oasis-open.org/wss/oasis-wss-kerberos-token-profile-1.1#GSS_Kerberosv5_AP_REQ";

std::string reference_to_assertion(std::string_view id, bool is_saml2) {
  return fmt::format(
      R"(<o:SecurityTokenReference xmlns:o="{0}" xmlns:k="{1}" k:TokenType="{2}-1.1#SAMLV{3}">)"
      R"(<o:KeyIdentifier ValueType="{2}-{4}">{5}</o:KeyIdentifier></o:SecurityTokenReference>)",
      uri::wsse, uri::wsse11, "http://docs.oasis-open.org/wss/oasis-wss-saml-token-profile",
      is_saml2 ? "2.0" : "1.1", is_saml2 ? "1.1#SAMLID" : "1.0#SAMLAssertionID", id);
}

bool uses_as_default(soap::Element element, std::string_view ns) {
  if (element.prefix().empty() && element.ns() == ns) return true;
  for (const soap::Element child : element.children()) {
    if (uses_as_default(child, ns)) return true;
  }
  return false;
}

// Short enough that no line break falls within it, and long enough not to be there by chance.
std::string seal_of(soap::Element assertion) {
  constexpr std::size_t size = 40;
  const std::string_view value =
      assertion.child(uri::dsig, "Signature").child(uri::dsig, "SignatureValue").text();
  return std::string(value.size() < size ? "" : value.substr(0, size));
}

// Under the STR transform, stacks disagree about a default namespace that is in scope but unused.
std::string portable(soap::Element assertion) {
  std::string declarations;
  for (const auto& [prefix, ns] : assertion.inherited_bindings()) {
    if (!prefix.empty() || uses_as_default(assertion, ns))
      soap::append_binding(declarations, prefix, ns);
  }
  return standalone(assertion, declarations);
}

}  // namespace

Token kerberos_token(std::string_view request, std::string key) {
  const std::string id = "ticket-" + to_hex(random_bytes(8));
  return {.element = fmt::format(R"(<o:BinarySecurityToken xmlns:o="{}" xmlns:u="{}" u:Id="{}" )"
                                 R"(EncodingType="{}" ValueType="{}">{}</o:BinarySecurityToken>)",
                                 uri::wsse, uri::wsu, id, uri::base64, kerberos_request,
                                 to_base64(request)),
          .id = id,
          .reference = markup::reference_by_id(id, kerberos_request),
          .name = to_base64(sha1(request)),
          .key = std::move(key)};
}

Token token_of(const Context& context, policy::Generation generation) {
  const auto& [instance, bytes, expires_at] = context.keys.front();
  return {.element = context.token,
          .id = context.token_id,
          .reference = reference_within(context, instance, generation),
          .name = context.identifier,
          .key = bytes,
          .expires_at = expires_at};
}

bool is_assertion(soap::Element element) {
  return element.is(saml1, "Assertion") || element.is(saml2, "Assertion");
}

Result<Token> assertion_token(soap::Element assertion) {
  if (!is_assertion(assertion)) return Error{"it is no Assertion of SAML 1.1 or 2.0"};
  const bool is_saml2 = assertion.ns() == saml2;
  const std::string id(assertion.attribute("", is_saml2 ? "ID" : "AssertionID").value_or(""));
  if (!can_be_id(id)) return Error{"the assertion has no usable ID"};
  const auto end = assertion.child(assertion.ns(), "Conditions").attribute("", "NotOnOrAfter");
  return Token{.element = portable(assertion),
               .id = id,
               .reference = reference_to_assertion(id, is_saml2),
               .name = id,
               .expires_at = security::parse_date_time(end.value_or("")).value_or(never),
               .seal = seal_of(assertion),
               .is_assertion = true};
}

std::string dereferenced(const Token& token) {
  const Canonical alone((Bytes(token.element)));
  std::string text = alone.text();
  if (!alone.has_default_namespace()) text.insert(text.find_first_of(" >"), R"( xmlns="")");
  return text;
}

Result<Token> assertion_in_file(std::string_view file) {
  if (file.starts_with("\xEF\xBB\xBF")) file.remove_prefix(3);
  if (file.starts_with("<?xml")) file.remove_prefix(std::min(file.find('>') + 1, file.size()));
  // The scanner reads only envelopes, and keeps all of a header.
  const soap::Envelope envelope = outline_of(Bytes(
      fmt::format(R"(<soap_:Envelope xmlns:soap_="{}"><soap_:Header>{}</soap_:Header><soap_:Body/>)"
                  "</soap_:Envelope>",
                  soap::ns::of(soap::Version::v1_2), file)));
  if (!envelope.root()) return Error{"it is not well-formed XML in UTF-8"};
  return assertion_token(envelope.header().first_child());
}

}  // namespace rmproxy::wss
