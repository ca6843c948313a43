#include "proxy/wss/signatures.h"

#include "base/digests.h"
#include "proxy/soap/escape.h"
#include "proxy/wss/canonical.h"
#include "proxy/wss/ciphers.h"
#include "proxy/wss/names.h"
#include "proxy/wss/refusal.h"

namespace rmproxy::wss {
namespace {

using soap::Element;

constexpr std::size_t max_signatures = 3;  // The primary one, a certificate's and a context's.
constexpr std::size_t max_references = 64;
// Metro signs a part once for each level of the policy that names it.
constexpr std::ptrdiff_t max_references_to_one_part = 3;

std::size_t place_of(Element element) { return element.outer().begin; }

Element signed_info_of(const Signature& signature) {
  return signature.element.child(uri::dsig, "SignedInfo");
}

std::string_view prefixes_of(Element method) {
  if (algorithm_of(method) != uri::exclusive_c14n) {
    throw Refusal("a signature uses {}, and not exclusive canonicalisation",
                  soap::excerpt(algorithm_of(method)));
  }
  return method.child(uri::exclusive_c14n, "InclusiveNamespaces")
      .attribute("", "PrefixList")
      .value_or("");
}

Element only_transform_of(Element reference) {
  Element only;
  for (const Element transform : reference.child(uri::dsig, "Transforms").children()) {
    if (std::exchange(only, transform)) throw Refusal("a signed part has several transforms");
  }
  return only;
}

void check_trust(const Exchange& exchange, const Certificate& signer, Instant now) {
  const std::optional<Certificate>& expected = exchange.partner;
  if (exchange.role == Role::initiator && signer != expected) {
    throw Refusal(R"(it is signed with a certificate of "{}" that is not target_certificate)",
                  signer->subject);
  }
  if (const Result<> usable = signer.check_usable(now); !usable)
    throw Refusal("{}", usable.error().message);
  if (exchange.role == Role::initiator) return;
  if (const auto trusted = exchange.party->authorities.vouch_for(signer->der, now); !trusted)
    throw Refusal("{}", trusted.error().message);
}

Signature read_signature(Element element, const Layout& layout, NamedKeys& keys) {
  Signature signature{element, keys.in(element.child(uri::dsig, "KeyInfo"), layout),
                      bytes_in(element.child(uri::dsig, "SignatureValue"))};
  for (const Element reference : signed_info_of(signature).children()) {
    if (!reference.is(uri::dsig, "Reference")) continue;
    const Element part = layout.referred_to(reference);
    const auto times = std::ranges::count(signature.parts, part.outer().begin, place_of);
    if (times == max_references_to_one_part || signature.parts.size() == max_references) {
      throw Refusal("a signature covers one part too often, or more than {}", max_references);
    }
    signature.parts.push_back(part);
  }
  return signature;
}

void check_value(const Signature& signature, const policy::Suite& suite,
                 const Canonical& canonical) {
  const Element info = signed_info_of(signature);
  const Element method = info.child(uri::dsig, "SignatureMethod");
  const std::optional<Certificate>& signer = signature.key.certificate;
  const auto names = [&](policy::Hash hash) {
    return algorithm_of(method) == uri::signature(hash, signer.has_value());
  };
  if (!names(suite.signature) && !names(suite.digest)) {
    throw Refusal("it is signed with {}, where the policy and the signature setting have {}",
                  soap::excerpt(algorithm_of(method)),
                  uri::signature(suite.signature, signer.has_value()));
  }
  if (method.first_child()) throw Refusal("a signature is cut short by HMACOutputLength");
  const policy::Hash hash = names(suite.signature) ? suite.signature : suite.digest;
  const std::string text =
      canonical.text(info, prefixes_of(info.child(uri::dsig, "CanonicalizationMethod")));
  if (signer ? !signer->verifies(hash, text, signature.value)
             : !is_same_secret(signature.value, hmac(hash, signature.key.bytes, text))) {
    throw Refusal("a signature was changed, or was not made with the key that it names");
  }
}

void check_digests(const Signature& signature, policy::Hash hash, const Canonical& canonical,
                   bool may_digest_nothing) {
  auto part = signature.parts.begin();
  for (const Element reference : signed_info_of(signature).children()) {
    if (!reference.is(uri::dsig, "Reference")) continue;
    const std::string_view algorithm = algorithm_of(reference.child(uri::dsig, "DigestMethod"));
    if (algorithm != uri::digest(hash)) {
      throw Refusal("it is digested with {}, where the policy has {}", soap::excerpt(algorithm),
                    uri::digest(hash));
    }
    const std::string stated = bytes_in(reference.child(uri::dsig, "DigestValue"));
    const bool is_forgiven =
        may_digest_nothing && stated == (hash == policy::Hash::sha1 ? sha1("") : sha256(""));
    if (!is_forgiven &&
        stated != canonical.digest(*part, hash, prefixes_of(only_transform_of(reference)))) {
      throw Refusal("its {} was changed after it was signed", soap::excerpt(part->name()));
    }
    ++part;
  }
}

}  // namespace

bool Signature::covers(Element part) const {
  return part && std::ranges::count(parts, place_of(part), place_of) != 0;
}

std::vector<Signature> check_signatures(const Exchange& exchange, const soap::Envelope& envelope,
                                        const Layout& layout, NamedKeys& keys, Instant now) {
  std::vector<Signature> all;
  bool covers_body = false;
  for (const Element element : layout.security().children()) {
    if (!element.is(uri::dsig, "Signature")) continue;
    if (all.size() == max_signatures)
      throw Refusal("it has more than {} signatures", max_signatures);
    const Signature& signature = all.emplace_back(read_signature(element, layout, keys));
    if (signature.key.certificate) check_trust(exchange, *signature.key.certificate, now);
    covers_body = covers_body || signature.covers(envelope.body());
  }
  if (all.empty()) return all;
  const Canonical canonical(envelope, covers_body);
  const policy::Suite& suite = exchange.protection().suite;
  for (const Signature& signature : all) check_value(signature, suite, canonical);
  // In a Renew, Metro's endorsement with the context's key has the digest of nothing. The caller's
  // own credentials must then vouch for the message.
  const bool forgives =
      exchange.is_bootstrap && exchange.role == Role::recipient && exchange.has_credentials();
  for (const Signature& signature : all) {
    check_digests(signature, suite.digest, canonical,
                  forgives && signature.key.origin == NamedKey::Origin::context);
  }
  return all;
}

}  // namespace rmproxy::wss
