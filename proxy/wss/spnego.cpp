#include "proxy/wss/spnego.h"

#include "base/base64.h"
#include "base/digests.h"
#include "proxy/soap/splice.h"
#include "proxy/wss/canonical.h"
#include "proxy/wss/ciphers.h"
#include "proxy/wss/layout.h"
#include "proxy/wss/names.h"
#include "proxy/wss/refusal.h"
#include "proxy/wss/trust.h"
#include "proxy/wss/trust_parts.h"

namespace rmproxy::wss {
namespace {

using soap::Element;

constexpr int most_legs = 5;
constexpr std::size_t authenticator_size = 32;

// The authenticator covers the last answer less its token and its key.
std::string canonical_answer(const soap::Envelope& envelope) {
  const std::string_view source = envelope.outline.source.view();
  std::string rest;
  soap::Splice splice(rest, source, 0);
  for (const Element part : answer_in(envelope).children()) {
    if (part.name() == "RequestedSecurityToken" || part.name() == "RequestedProofToken")
      splice.remove(part.outer());
  }
  splice.copy_to(source.size());
  const soap::Envelope shortened = outline_of(Bytes(std::move(rest)));
  return Canonical(shortened, true).text(answer_in(shortened), {});
}

// Absent in CXF's answer.
Element authenticator_in(const soap::Envelope& envelope) {
  for (const Element member : envelope.body().first_child().children()) {
    if (const Element found = member.child_named("Authenticator")) return found;
  }
  return {};
}

}  // namespace

SpnegoLegs::SpnegoLegs(const policy::Protection& protection, SpnegoDialect dialect,
                       std::shared_ptr<security::SpnegoHandshake> handshake)
    : generation_(protection.generation),
      dialect_(dialect),
      handshake_(std::move(handshake)),
      label_(random_urn()) {
  write("RequestSecurityToken",
        fmt::format("<t:TokenType>{}/sct</t:TokenType><t:RequestType>{}/Issue</t:RequestType>"
                    "<t:KeySize>{}</t:KeySize>",
                    uri::conversation(generation_), uri::trust(generation_),
                    protection.suite.key_size * 8));
}

std::string SpnegoLegs::action() const {
  return fmt::format("{}/{}/Issue", uri::trust(generation_), is_first() ? "RST" : "RSTR");
}

// In canonical form.
void SpnegoLegs::write(std::string_view name, std::string_view content) {
  body_ = fmt::format(
      R"(<t:{0} xmlns:t="{1}" Context="{2}">{3}<t:BinaryExchange EncodingType="{4}" )"
      R"(ValueType="{5}/spnego">{6}</t:BinaryExchange></t:{0}>)",
      name, uri::trust(generation_), label_, content, uri::base64,
      uri::trust(dialect_ == SpnegoDialect::wcf ? policy::Generation::v2005 : generation_),
      to_base64(handshake_->token()));
  transcript_ += body_;
  ++count_;
}

Result<std::optional<Token>> SpnegoLegs::read(const Bytes& response, Instant now) try {
  const soap::Envelope envelope = outline_of(response);
  const Element answer = answer_in(envelope);
  if (answer.attribute("", "Context") != label_) return Error{"its answer is not to our request"};
  transcript_ += canonical_answer(envelope);
  const Element challenge = answer.child_named("BinaryExchange");
  if (challenge) {
    if (const Result<> taken = handshake_->answer(bytes_in(challenge)); !taken)
      return taken.error();
  }
  if (answer.child_named("RequestedSecurityToken")) {
    Result<Token> token = token_in(envelope, now);
    if (!token) return token.error();
    return std::optional(std::move(*token));
  }
  if (!challenge || handshake_->token().empty() || count_ == most_legs)
    return Error{"the handshake does not end with a token"};
  write("RequestSecurityTokenResponse", {});
  return std::optional<Token>();
} catch (const Refusal& refusal) {
  return Error{refusal.what()};
}

Result<Token> SpnegoLegs::token_in(const soap::Envelope& envelope, Instant now) {
  const Element answer = answer_in(envelope);
  const Element wrapped =
      answer.child_named("RequestedProofToken").child(uri::xenc, "EncryptedKey");
  if (!algorithm_of(wrapped.child(uri::xenc, "EncryptionMethod")).ends_with("#GSS_Wrap"))
    return Error{"its answer holds no key that is wrapped by GSS_Wrap"};
  const Result<std::string> key = handshake_->unwrap(
      bytes_in(wrapped.child(uri::xenc, "CipherData").child(uri::xenc, "CipherValue")));
  if (!key) return Error{"its key cannot be unwrapped: " + key.error().message};
  const Element authenticator = authenticator_in(envelope);
  if (authenticator &&
      !is_same_secret(bytes_in(authenticator.child_named("CombinedHash")),
                      p_sha1(*key, "AUTH-HASH" + sha1(transcript_), authenticator_size))) {
    return Error{"its authenticator does not fit, so a leg was changed on the way"};
  }
  const Result<Context> context = context_issued_by(answer, key, now);
  if (!context) return context.error();
  return token_of(*context, generation_);
}

}  // namespace rmproxy::wss
