#include "policy/security_report.h"

#include <fmt/format.h>

namespace rmproxy::policy {
namespace {

std::string describe(const Parts& parts) {
  std::vector<std::string> names;
  const std::size_t count = parts.headers.size();
  if (parts.body) names.emplace_back("Body");
  if (parts.all_headers) names.emplace_back("all headers");
  if (count != 0) names.push_back(fmt::format("{} header{}", count, count == 1 ? "" : "s"));
  return fmt::format("{}", fmt::join(names, " and "));
}

std::string features_of(const Protection& protection) {
  std::string text = binding_name(protection.binding) + ", " + suite_name(protection.suite);
  const auto add = [&](bool applies, std::string_view words) {
    if (applies) text += fmt::format(", {}", words);
  };
  const Suite& suite = protection.suite;
  add(suite.signature != suite.digest,
      suite.signature == Hash::sha1 ? "SHA-1 signatures" : "SHA-256 signatures");
  add(protection.timestamp, "Timestamp");
  add(protection.derived_keys, "derived keys");
  add(protection.encrypt_signature, "EncryptSignature");
  add(protection.encrypt_before_signing, "EncryptBeforeSigning");
  add(protection.signature_confirmation, "SignatureConfirmation");
  add(protection.username == UsernameToken::text, "UsernameToken");
  add(protection.username == UsernameToken::digest, "UsernameToken with a digest");
  add(protection.endorsement.has_value(), "an endorsing certificate");
  if (protection.token) add(true, policy::describe(*protection.token));
  return text;
}

}  // namespace

std::string suite_name(const Suite& suite) {
  const std::string_view variant = suite.digest == Hash::sha256 ? "Sha256" : "";
  return fmt::format("Basic{}{}", suite.key_size * 8, suite.gcm ? "GCM" : variant);
}

std::string binding_name(Binding binding) {
  if (binding == Binding::transport) return "TransportBinding";
  return binding == Binding::symmetric ? "SymmetricBinding" : "AsymmetricBinding";
}

std::string describe(const TokenUse& token) {
  using enum TokenUse::Purpose;
  std::string text = name_of(token);
  if (!token.issuer.empty()) text += " from " + token.issuer;
  if (token.purpose == accompanies) return text + (token.is_signed ? ", signed" : "");
  return text + (token.purpose == endorses ? " that endorses" : " that gives the key");
}

std::string describe(const Protection& protection) {
  if (!protection.bootstrap) return features_of(protection);
  return fmt::format("{}; SecureConversation of {}, opened by {}", features_of(protection),
                     protection.generation == Generation::v2005 ? 2005 : 2007,
                     features_of(*protection.bootstrap));
}

std::string describe(const Coverage& coverage) {
  std::string text = describe(coverage.signed_parts);
  if (!text.empty()) text += " signed";
  const std::string encrypted = describe(coverage.encrypted_parts);
  if (!encrypted.empty())
    text += fmt::format("{}{} encrypted", text.empty() ? "" : ", ", encrypted);
  return text;
}

}  // namespace rmproxy::policy
