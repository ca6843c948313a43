#include "proxy/wss/verify.h"

#include "base/base64.h"
#include "proxy/soap/escape.h"
#include "proxy/soap/splice.h"
#include "proxy/wss/decryption.h"
#include "proxy/wss/names.h"
#include "proxy/wss/signatures.h"

namespace rmproxy::wss {
namespace {

using policy::Binding;
using soap::Element;
using Origin = NamedKey::Origin;

constexpr Duration longest_message_life = std::chrono::minutes(5);

Bytes without_security(const soap::Envelope& envelope, Element security, Element kept = {}) {
  const std::string_view source = envelope.outline.source.view();
  if (!security) return envelope.outline.source;
  std::string text;
  text.reserve(source.size());
  soap::Splice splice(text, source, 0);
  splice.remove(security.outer());
  if (kept) {
    append(text, start_tag_of(security), source.substr(kept.outer().begin, kept.outer().size()),
           end_tag_of(security));
  }
  splice.copy_to(source.size());
  return Bytes(std::move(text));
}

// An element of any other kind could be a signed header that was moved out of sight.
void check_kinds(Element security) {
  constexpr std::array known = {
      "BinarySecurityToken",  "DerivedKeyToken", "EncryptedKey",          "ReferenceList",
      "SecurityContextToken", "Signature",       "SignatureConfirmation", "Timestamp",
      "UsernameToken"};
  for (const Element element : security.children()) {
    if (std::ranges::find(known, element.name()) == known.end()) {
      throw Refusal("its Security header holds {}, which is not supported",
                    soap::excerpt(element.name()));
    }
  }
}

Element only_child(Element security, std::string_view ns, std::string_view name) {
  Element only;
  for (const Element element : security.children()) {
    if (element.is(ns, name) && std::exchange(only, element))
      throw Refusal("it has a second {}", name);
  }
  return only;
}

Instant check_timestamp(Element timestamp, Duration tolerance, Instant now) {
  const Element end = timestamp.child(uri::wsu, "Expires");
  const auto created = security::parse_date_time(timestamp.child(uri::wsu, "Created").text());
  const auto expires = end ? security::parse_date_time(end.text()) : never;
  if (!created || !expires) throw Refusal("its Timestamp cannot be read");
  const Instant good_until = std::min(*expires, *created + longest_message_life) + tolerance;
  if (now < *created - tolerance || now > good_until) {
    throw Refusal(
        "it {}: it was made at {}, and here it is {}; check both clocks, or raise clock_tolerance",
        now > good_until ? "has expired" : "is from the future",
        security::format_date_time(*created), security::format_date_time(now));
  }
  return good_until;
}

class Verifier {
 public:
  Verifier(Exchange& exchange, const soap::Envelope& wire, const Layout& wire_layout,
           const FindContext& find_context, const soap::Limits& limits, Instant now)
      : exchange_(exchange),
        protection_(exchange.protection()),
        now_(now),
        keys_(exchange, find_context, now),
        decrypted_(decrypt_envelope(exchange, wire, wire_layout, keys_, limits)),
        signed_(protection_.encrypt_before_signing ? wire : decrypted_.envelope),
        layout_(signed_),
        timestamp_(only_child(layout_.security(), uri::wsu, "Timestamp")),
        username_(only_child(layout_.security(), uri::wsse, "UsernameToken")) {}

  Verified verify(const policy::Coverage& coverage) {
    Verified verified;
    check_kinds(layout_.security());
    if (timestamp_) {
      verified.good_until = check_timestamp(timestamp_, exchange_.party->clock_tolerance, now_);
    } else if (protection_.timestamp) {
      throw Refusal("it has no Timestamp");
    }
    if (id_of(timestamp_).starts_with(exchange_.own_mark()))
      throw Refusal("it is a message of our own");

    signatures_ = check_signatures(exchange_, signed_, layout_, keys_, now_);
    if (!exchange_.is_under_tls_alone()) {
      find_primary();
      check_parts(Duties(exchange_, decrypted_.envelope, coverage));
      if (timestamp_) verified.signature = primary_->value;
    }
    check_support();
    exchange_.is_request() ? note_signatures() : check_confirmations();

    const Element security = &signed_ == &decrypted_.envelope
                                 ? layout_.security()
                                 : Layout(decrypted_.envelope).security();
    verified.envelope =
        without_security(decrypted_.envelope, security, security.child(uri::wsse, "UsernameToken"));
    return verified;
  }

 private:
  void find_primary() {
    const auto is_signature = [](Element part) { return part.is(uri::dsig, "Signature"); };
    for (const Signature& signature : signatures_) {
      if (std::ranges::any_of(signature.parts, is_signature)) continue;
      if (std::exchange(primary_, &signature) != nullptr)
        throw Refusal("it has two primary signatures");
    }
    if (primary_ == nullptr) throw Refusal("it is not signed");
    const Origin wanted = protection_.binding == Binding::asymmetric ? Origin::certificate
                          : protection_.bootstrap                    ? Origin::context
                                                                     : Origin::wrapped;
    if (primary_->key.origin != wanted)
      throw Refusal("it is signed with another kind of key than the policy has");
    if (wanted == Origin::certificate) take_signer(*primary_);
  }

  // The response to a caller's request or ours must come from whom that was between.
  void take_signer(const Signature& signature) {
    if (exchange_.partner && exchange_.partner != signature.key.certificate) {
      throw Refusal("it is signed with the certificates of two parties");
    }
    exchange_.partner = signature.key.certificate;
  }

  void demand(Element part, bool signing, bool encryption) const {
    if (part && signing && !primary_->covers(part)) {
      throw Refusal("its {} is not signed", soap::excerpt(part.name()));
    }
    if (part && encryption && !decrypted_.was_encrypted(part.outer())) {
      throw Refusal("its {} is not encrypted", soap::excerpt(part.name()));
    }
  }

  void check_parts(const Duties& duties) const {
    const soap::Envelope& plain = decrypted_.envelope;
    const Element entry = plain.body().first_child();
    // What was decrypted but is not signed could have been copied from another message.
    const bool body_was_encrypted = entry && decrypted_.was_encrypted(entry.outer());
    const bool body_had_ciphertext =
        body_was_encrypted || (&signed_ != &plain && !decrypted_.plaintexts.empty());
    demand(signed_.body(), duties.signs_body() || body_had_ciphertext, false);
    // Stacks differ in which faults they encrypt.
    if (duties.encrypts_body() && !body_was_encrypted && !plain.fault())
      throw Refusal("its Body is not encrypted");
    for (const Element block : signed_.header().children()) {
      if (block.is(uri::wsse, "Security")) continue;
      const bool was_encrypted = &signed_ == &plain && decrypted_.was_encrypted(block.outer());
      demand(block, duties.signs(block) || was_encrypted, duties.encrypts(block));
    }
    demand(timestamp_, true, false);
    demand(username_, true, false);
  }

  void check_support() {
    const bool is_from_initiator = exchange_.role == Role::recipient;
    if (is_from_initiator && protection_.username != policy::UsernameToken::none && !username_) {
      throw Refusal("it has no UsernameToken");
    }
    const Signature* by_certificate = endorsement_by(Origin::certificate);
    if (is_from_initiator && protection_.endorsement) {
      if (by_certificate == nullptr) throw Refusal("it is not endorsed with a certificate");
      for (const Element block : signed_.header().children()) {
        if (protection_.endorsed.has_header(block.ns(), block.name()) &&
            !by_certificate->covers(block)) {
          throw Refusal("its {} is not signed with its certificate", soap::excerpt(block.name()));
        }
      }
      take_signer(*by_certificate);
    }
    // To name a context proves nothing; only a signature with its key does.
    const bool has_context = (primary_ != nullptr && primary_->key.origin == Origin::context) ||
                             endorsement_by(Origin::context) != nullptr;
    if (!has_context && (protection_.bootstrap || (exchange_.context && exchange_.is_request()))) {
      throw Refusal("it is not signed with the key of a security context");
    }
  }

  const Signature* endorsement_by(Origin origin) const {
    const auto found = std::ranges::find_if(signatures_, [&](const Signature& each) {
      return each.key.origin == origin &&
             each.covers(primary_ != nullptr ? primary_->element : timestamp_);
    });
    return found == signatures_.end() ? nullptr : &*found;
  }

  void note_signatures() {
    std::vector<std::string>& values = exchange_.request_signatures.emplace();
    for (const Signature& signature : signatures_) values.push_back(signature.value);
  }

  void check_confirmations() const {
    if (!protection_.signature_confirmation || exchange_.role != Role::initiator) return;
    std::vector<std::string> confirmed;
    for (const Element element : layout_.security().children()) {
      if (!element.is(uri::wsse11, "SignatureConfirmation")) continue;
      demand(element, true, false);
      confirmed.push_back(from_base64(element.attribute("", "Value").value_or("")).value_or(""));
    }
    if (!std::ranges::is_permutation(confirmed, *exchange_.request_signatures)) {
      throw Refusal("it does not confirm the signatures of our request");
    }
  }

  Exchange& exchange_;
  const policy::Protection& protection_;
  const Instant now_;
  NamedKeys keys_;
  const Decrypted decrypted_;
  const soap::Envelope& signed_;
  const Layout layout_;
  const Element timestamp_;
  const Element username_;
  std::vector<Signature> signatures_;
  const Signature* primary_ = nullptr;
};

}  // namespace

Result<Verified, Refusal> verify(Exchange& exchange, const soap::Envelope& envelope,
                                 const policy::Coverage& coverage, const FindContext& find_context,
                                 const soap::Limits& limits, Instant now) {
  try {
    const Layout layout(envelope);
    const Element security = layout.security();
    // Only a caller has anything to prove that TLS has not.
    if (exchange.is_under_tls_alone() &&
        (exchange.role == Role::initiator || !exchange.is_request())) {
      return Verified{without_security(envelope, security)};
    }
    if (!security) return Refusal("it has no Security header");
    return Verifier(exchange, envelope, layout, find_context, limits, now).verify(coverage);
  } catch (const Refusal& refusal) {
    return refusal;
  }
}

}  // namespace rmproxy::wss
