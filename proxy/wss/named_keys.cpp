#include "proxy/wss/named_keys.h"

#include "base/digests.h"
#include "proxy/soap/escape.h"
#include "proxy/wss/ciphers.h"
#include "proxy/wss/names.h"

namespace rmproxy::wss {
namespace {

using soap::Element;
using Origin = NamedKey::Origin;

constexpr std::size_t least_key_size = 16;  // A shorter key could be guessed.
constexpr std::size_t max_derived_bytes = 256;

std::size_t number_in(Element element, std::size_t otherwise) {
  const auto number = parse_integer<std::uint16_t>(element.text());
  if (element && !number) throw Refusal("a derived key's {} is no small number", element.name());
  return number.value_or(otherwise);
}

std::string_view instance_in(Element reference) {
  for (const soap::Attribute& attribute : reference.attributes()) {
    if (attribute.name.local == "Instance") return reference.value_of(attribute);
  }
  return {};
}

// Stacks differ in the spaces and the case of a distinguished name.
bool is_same_name(std::string one, std::string other) {
  std::erase(one, ' ');
  std::erase(other, ' ');
  return equal_ignoring_case(one, other);
}

}  // namespace

NamedKey NamedKeys::in(Element key_info, const Layout& layout) {
  if (const Element wrapped = key_info.child(uri::xenc, "EncryptedKey")) return wrapped_in(wrapped);
  return named_by(key_info.child(uri::wsse, "SecurityTokenReference"), layout, true);
}

NamedKey NamedKeys::named_by(Element token_reference, const Layout& layout, bool may_be_derived) {
  const Element name = token_reference.first_child();
  if (name.is(uri::wsse, "KeyIdentifier")) return identified_by(name, layout);
  if (const Element pair = name.child(uri::dsig, "X509IssuerSerial")) {
    const std::string issuer(pair.child(uri::dsig, "X509IssuerName").text());
    return certificate_where(layout, [&](const Certificate& known) {
      if (known->serial != pair.child(uri::dsig, "X509SerialNumber").text()) return 0;
      return is_same_name(known->issuer, issuer) ? 2 : 1;
    });
  }
  if (!name.is(uri::wsse, "Reference")) throw Refusal("it names a key in no way that is supported");
  const std::string_view target = name.attribute("", "URI").value_or("");
  if (!target.starts_with('#')) return of_context(target, instance_in(name));

  const Element token = layout.referred_to(name);
  if (token.is(uri::xenc, "EncryptedKey")) return wrapped_in(token);
  if (token.is(uri::wsse, "BinarySecurityToken")) return {.certificate = certificate_in(token)};
  if (token.name() == "DerivedKeyToken" && may_be_derived) return derived_by(token, layout);
  if (token.name() != "SecurityContextToken") {
    throw Refusal("it takes a key from {}", soap::excerpt(token.name()));
  }
  return of_context(token.child_named("Identifier").text(), token.child_named("Instance").text());
}

NamedKey NamedKeys::identified_by(Element identifier, const Layout& layout) {
  const std::string_view type = identifier.attribute("", "ValueType").value_or("");
  if (names_our_token(identifier.text())) return {Origin::wrapped, exchange_.token->key};
  if (type == uri::x509) return {.certificate = certificate_in(identifier)};
  const std::string value = bytes_in(identifier);
  if (type == uri::thumbprint || type == uri::subject_key) {
    return certificate_where(layout, [&](const Certificate& known) {
      return value == (type == uri::thumbprint ? known->thumbprint : known->subject_key) ? 1 : 0;
    });
  }
  const std::optional<WrappedKey>& known = exchange_.wrapped_key;
  if (type != uri::wrapped_key_digest || !known || known->digest != value) {
    throw Refusal("it names an unknown key, of the type {}",
                  soap::excerpt(type.substr(type.find('#') + 1)));
  }
  return {Origin::wrapped, known->bytes};
}

bool NamedKeys::names_our_token(std::string_view name) const {
  const TokenPtr& token = exchange_.token;
  return token && !token->key.empty() && token->name == name &&
         exchange_.protection().has_token_that(policy::TokenUse::Purpose::protects);
}

NamedKey NamedKeys::derived_by(Element token, const Layout& layout) {
  NamedKey key = named_by(token.child(uri::wsse, "SecurityTokenReference"), layout, false);
  const std::size_t size = number_in(token.child_named("Length"), 32);
  const std::size_t offset =
      number_in(token.child_named("Offset"), size * number_in(token.child_named("Generation"), 0));
  const Element label = token.child_named("Label");
  const std::string seed = std::string(label ? label.exact_text() : default_label) +
                           bytes_in(token.child_named("Nonce"));
  if (key.bytes.empty() || size < least_key_size || offset + size > max_derived_bytes ||
      seed.size() > max_seed_size) {
    throw Refusal("a derived key is too short, too long, or has no secret to come from");
  }
  key.bytes = p_sha1(key.bytes, seed, offset + size).substr(offset);
  return key;
}

NamedKey NamedKeys::wrapped_in(Element encrypted_key) {
  const policy::Protection& protection = exchange_.protection();
  const bool is_symmetric = protection.binding == policy::Binding::symmetric;
  std::optional<WrappedKey>& known = is_symmetric ? exchange_.wrapped_key : own_wrapped_key_;
  const std::string wrapped =
      bytes_in(encrypted_key.child(uri::xenc, "CipherData").child(uri::xenc, "CipherValue"));
  if (known && known->digest == sha1(wrapped)) return {Origin::wrapped, known->bytes};

  // Anybody can wrap a key, so under a symmetric binding only a first request may bring one.
  const std::optional<Identity>& identity = exchange_.party->identity;
  if (known || !identity || exchange_.is_under_tls_alone() ||
      (is_symmetric && (protection.bootstrap || exchange_.role == Role::initiator))) {
    throw Refusal("it has an EncryptedKey that the policy does not allow");
  }
  const std::string_view algorithm =
      algorithm_of(encrypted_key.child(uri::xenc, "EncryptionMethod"));
  if (algorithm != uri::rsa_oaep) {
    throw Refusal("its key is wrapped with {}, and not RSA-OAEP", soap::excerpt(algorithm));
  }
  note_decryption();
  std::optional<std::string> bytes = identity->unwrap(wrapped);
  if (!bytes || bytes->size() < least_key_size) {
    throw Refusal(R"(its key was not wrapped for our certificate, that of "{}")",
                  identity->certificate()->subject);
  }
  known = {std::move(*bytes), sha1(wrapped)};
  return {Origin::wrapped, known->bytes};
}

Refusal NamedKeys::context_refusal(std::string_view identifier, std::string_view problem) const {
  Refusal refusal("its security context {} {}", soap::excerpt(identifier), problem);
  refusal.is_about_context = !has_decrypted_;
  return refusal;
}

NamedKey NamedKeys::of_context(std::string_view identifier, std::string_view instance) {
  if (names_our_token(identifier)) return {Origin::wrapped, exchange_.token->key};
  ContextPtr& context = exchange_.context;
  if (!context && exchange_.is_request()) context = find_context_(std::string(identifier));
  if (!context || context->identifier != identifier)
    throw context_refusal(identifier, "is unknown");
  ContextKey& key = exchange_.context_key;
  // A response may leave out which key it has, as that is the request's.
  if (key.bytes.empty() || (!instance.empty() && instance != key.instance)) {
    const auto found = std::ranges::find(context->keys, instance, &ContextKey::instance);
    if (found == context->keys.end()) throw context_refusal(identifier, "has no such key");
    if (found->expires_at + exchange_.party->clock_tolerance < now_)
      throw context_refusal(identifier, "has expired");
    key = *found;
  }
  return {Origin::context, key.bytes};
}

Certificate NamedKeys::certificate_in(Element token) const {
  const std::string der = bytes_in(token);
  // Reading one takes longer than checking its signature.
  thread_local std::optional<Certificate> last;
  if (!last || (*last)->der != der) last = Certificate::from_der(der);
  if (!last) throw Refusal("one of its tokens is no X.509 certificate");
  return *last;
}

NamedKey NamedKeys::certificate_where(
    const Layout& layout, const std::function<int(const Certificate&)>& likeness) const {
  NamedKey best;
  int most = 0;
  const auto consider = [&](const Certificate& certificate) {
    if (const int its = likeness(certificate); its > most)
      std::tie(best.certificate, most) = std::pair(certificate, its);
  };
  if (exchange_.partner) consider(*exchange_.partner);
  std::ranges::for_each(exchange_.party->authorities.certificates(), consider);
  for (const Element token : layout.security().children()) {
    if (token.is(uri::wsse, "BinarySecurityToken")) consider(certificate_in(token));
  }
  if (best.certificate) return best;
  throw Refusal("it is signed with a certificate that it does not carry and that is not {}",
                exchange_.role == Role::initiator ? "target_certificate" : "in ca");
}

}  // namespace rmproxy::wss
