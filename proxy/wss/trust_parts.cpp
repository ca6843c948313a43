#include "proxy/wss/trust_parts.h"

#include "base/base64.h"
#include "proxy/security/credentials.h"
#include "proxy/soap/envelope_scanner.h"
#include "proxy/soap/splice.h"
#include "proxy/wss/ciphers.h"
#include "proxy/wss/layout.h"
#include "proxy/wss/names.h"

namespace rmproxy::wss {
namespace {

using policy::Generation;
using soap::Element;

constexpr std::size_t least_secret_size = 16;
constexpr std::size_t most_secret_size = 128;
constexpr std::size_t max_token_size = 64 << 10;
constexpr Duration unstated_lifetime = std::chrono::hours(1);

}  // namespace

soap::Envelope outline_of(const Bytes& text) {
  auto [envelope, refusal] = soap::scan_envelope(
      text, {soap::no_limit, soap::no_limit, soap::no_limit}, soap::Scan::for_security);
  return refusal ? soap::Envelope{} : std::move(envelope);
}

std::string entropy_element(std::string_view secret, Generation generation) {
  return fmt::format(
      R"(<t:Entropy><t:BinarySecret Type="{}/Nonce">{}</t:BinarySecret></t:Entropy>)",
      uri::trust(generation), to_base64(secret));
}

std::string secret_in(Element holder) {
  std::string secret = from_base64(holder.child_named("BinarySecret").text()).value_or("");
  if (secret.size() < least_secret_size || secret.size() > most_secret_size) secret.clear();
  return secret;
}

std::optional<std::size_t> key_size_in(Element message, std::size_t otherwise) {
  const Element bits = message.child_named("KeySize");
  const std::size_t size =
      bits ? parse_integer<std::uint16_t>(bits.text()).value_or(0) / 8U : otherwise;
  return size >= least_secret_size && size <= most_secret_size ? std::optional(size) : std::nullopt;
}

Duration lifetime_in(Element answer, Instant now) {
  const Element lifetime = answer.child_named("Lifetime");
  const auto created = security::parse_date_time(lifetime.child(uri::wsu, "Created").text());
  const auto expires = security::parse_date_time(lifetime.child(uri::wsu, "Expires").text());
  return expires ? std::max(*expires - created.value_or(now), Duration(1000)) : unstated_lifetime;
}

std::string standalone(Element element) {
  return standalone(element, inherited_declarations(element));
}

std::string standalone(Element element, std::string_view declarations) {
  std::string text;
  soap::Splice splice(text, element.outline().source.view(), element.outer().begin);
  splice.retag(element, declarations);
  splice.copy_to(element.outer().end);
  return text;
}

Element answer_in(const soap::Envelope& envelope) {
  const Element entry = envelope.body().first_child();
  return entry.name().ends_with("Collection") ? entry.first_child() : entry;
}

Result<std::string> proof_key_in(Element answer, std::string_view entropy, std::size_t size) {
  if (std::string key = secret_in(answer.child_named("RequestedProofToken")); !key.empty())
    return key;
  const std::string theirs = secret_in(answer.child_named("Entropy"));
  const std::optional<std::size_t> granted = key_size_in(answer, size);
  if (theirs.empty() || !granted)
    return Error{"its answer holds no key, and nothing to compute one from"};
  return p_sha1(entropy, theirs, *granted);
}

Result<Context> context_issued_by(Element answer, const Result<std::string>& key, Instant now) {
  const Element token =
      answer.child_named("RequestedSecurityToken").child_named("SecurityContextToken");
  const std::string identifier(token.child_named("Identifier").text());
  if (identifier.empty() || token.outer().size() > max_token_size) {
    return Error{"its answer holds no SecurityContextToken"};
  }
  if (!key) return key.error();
  return Context{.identifier = identifier,
                 .keys = {{std::string(token.child_named("Instance").text()), *key,
                           now + lifetime_in(answer, now)}},
                 .token = standalone(token),
                 .token_id = std::string(id_of(token))};
}

}  // namespace rmproxy::wss
