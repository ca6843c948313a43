#include "proxy/wss/own_keys.h"

#include "base/digests.h"
#include "proxy/wss/ciphers.h"
#include "proxy/wss/markup.h"
#include "proxy/wss/names.h"
#include "proxy/wss/refusal.h"

namespace rmproxy::wss {
namespace {

using policy::Binding;
using Purpose = policy::TokenUse::Purpose;

constexpr std::size_t nonce_size = 16;

const Certificate& usable(const Certificate& certificate, Instant now) {
  if (const Result<> fit = certificate.check_usable(now); !fit)
    throw Refusal("{}", fit.error().message);
  return certificate;
}

}  // namespace

// A Timestamp with an Id of its own makes each signature differ from any before it.
OwnKeys::OwnKeys(Exchange& exchange, Instant now)
    : exchange_(exchange),
      protection_(exchange.protection()),
      now_(now),
      id_stem_(fmt::format("{}-{}-", exchange.own_mark(), to_hex(random_bytes(6)))) {}

std::string OwnKeys::new_id() { return id_stem_ + std::to_string(++ids_); }

OwnKeys::Key OwnKeys::for_primary_signature() {
  if (protection_.binding == Binding::asymmetric) {
    if (protection_.has_token_that(Purpose::protects)) return token_key();
    return private_key(exchange_.role == Role::initiator ? protection_.initiator
                                                         : protection_.recipient);
  }
  return protection_.derived_keys ? derived(symmetric_key(), protection_.suite.signing_key_size())
                                  : symmetric_key();
}

std::vector<OwnKeys::Key> OwnKeys::for_endorsements() {
  std::vector<Key> keys;
  if (exchange_.role != Role::initiator) return keys;
  if (protection_.endorsement) keys.push_back(private_key(*protection_.endorsement));
  if (protection_.has_token_that(Purpose::endorses)) {
    keys.push_back(token_key());
    if (protection_.token->derived_keys)
      keys.back() = derived(keys.back(), protection_.suite.signing_key_size());
  }
  if (exchange_.context && (exchange_.is_bootstrap || exchange_.is_under_tls_alone())) {
    const policy::Protection& session = exchange_.party->protection;
    keys.push_back(context_key());
    if (session.derived_keys) keys.back() = derived(keys.back(), session.suite.signing_key_size());
    keys.back().is_of_context = true;
  }
  return keys;
}

OwnKeys::Key OwnKeys::for_encryption() {
  const std::size_t size = protection_.suite.key_size;
  if (protection_.binding == Binding::asymmetric) return shared_.emplace(Key{random_bytes(size)});
  Key key = protection_.derived_keys ? derived(symmetric_key(), size) : symmetric_key();
  if (key.bytes.size() != size)
    throw Refusal("the key of the context or token does not fit the algorithm suite");
  return key;
}

std::string OwnKeys::manifest(const std::vector<std::string>& ids) {
  std::string list = markup::reference_list(ids);
  if (protection_.binding != Binding::asymmetric || !shared_) return list;
  const policy::CertificateUse& use =
      exchange_.role == Role::initiator ? protection_.recipient : protection_.initiator;
  return markup::encrypted_key(new_id(), name(partner(), use), partner().wrap(shared_->bytes),
                               list);
}

const OwnKeys::Key& OwnKeys::symmetric_key() {
  if (shared_) return *shared_;
  if (protection_.bootstrap) return shared_.emplace(context_key());
  if (protection_.has_token_that(Purpose::protects)) return shared_.emplace(token_key());
  if (const std::optional<WrappedKey>& known = exchange_.wrapped_key) {
    return shared_.emplace(
        Key{known->bytes, markup::reference_by_value(known->digest, uri::wrapped_key_digest)});
  }
  if (exchange_.role != Role::initiator) {
    throw Refusal("without WS-SecureConversation, a symmetric binding has no key for a callback");
  }
  const std::string id = new_id();
  const std::string bytes = random_bytes(protection_.suite.key_size);
  const std::string wrapped = partner().wrap(bytes);
  const std::string reference = name(partner(), protection_.recipient);
  tokens_ += markup::encrypted_key(id, reference, wrapped, {});
  exchange_.wrapped_key = {bytes, sha1(wrapped)};
  return shared_.emplace(Key{bytes, markup::reference_by_id(id, uri::wrapped_key)});
}

OwnKeys::Key OwnKeys::context_key() {
  if (!exchange_.context) throw Refusal("its receiver has no security context");
  const Context& context = *exchange_.context;
  const auto& [instance, bytes, expires_at] = exchange_.context_key;
  tokens_ += context.token;
  return {bytes, reference_within(context, instance, protection_.generation)};
}

OwnKeys::Key OwnKeys::token_key() {
  if (!exchange_.token) throw Refusal("there is no {} for it", name_of(*protection_.token));
  const Token& token = *exchange_.token;
  if (token.key.empty()) own_certificate();
  if (!exchange_.has_supporting_token()) tokens_ += token.element;
  return {token.key, token.reference};
}

OwnKeys::Key OwnKeys::derived(const Key& base, std::size_t size) {
  const std::string id = new_id();
  const std::string nonce = random_bytes(nonce_size);
  tokens_ += markup::derived_key(id, protection_.generation, base.reference, size, nonce);
  return {
      p_sha1(base.bytes, std::string(default_label) + nonce, size),
      markup::reference_by_id(id, fmt::format("{}/dk", uri::conversation(protection_.generation)))};
}

OwnKeys::Key OwnKeys::private_key(const policy::CertificateUse& use) {
  return {.reference = name(own_certificate(), use)};
}

const Certificate& OwnKeys::own_certificate() const {
  const std::optional<Identity>& identity = exchange_.party->identity;
  if (!identity) throw Refusal("the policy needs a certificate and key of ours");
  return usable(identity->certificate(), now_);
}

std::string OwnKeys::name(const Certificate& certificate, const policy::CertificateUse& use) {
  if (!(exchange_.role == Role::initiator ? use.from_initiator : use.from_recipient)) {
    return markup::reference_to(certificate, use.reference);
  }
  const std::string id = new_id();
  tokens_ += markup::certificate_token(id, certificate);
  return markup::reference_by_id(id, uri::x509);
}

const Certificate& OwnKeys::partner() const {
  if (!exchange_.partner) throw Refusal("the certificate of its receiver is not known");
  return usable(*exchange_.partner, now_);
}

}  // namespace rmproxy::wss
