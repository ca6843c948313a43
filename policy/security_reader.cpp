#include "policy/security_reader.h"

#include <algorithm>
#include <span>

#include "policy/coverage.h"
#include "policy/namespaces.h"
#include "policy/token_reader.h"

namespace rmproxy::policy {
namespace {

using Purpose = TokenUse::Purpose;
using Proof = TokenUse::Proof;

constexpr std::size_t steps_to_read_assertion = 4;
constexpr std::size_t max_header_names_size = 32 << 10;  // In one alternative.

// An assertion, with all that is nested in it.
struct Branch {
  const xmlNode* element = nullptr;  // Null for one that is absent.
  std::span<const Assertion> nested;

  std::string_view name() const { return xml::name_of(element); }
  std::vector<Branch> children() const {
    std::vector<Branch> found;
    for (auto next = nested.begin(); next != nested.end();) {
      const auto first = next++;
      while (next != nested.end() && next->depth > first->depth) ++next;
      found.push_back({first->element, {first + 1, next}});
    }
    return found;
  }
  Branch operator[](std::string_view wanted) const {
    const std::vector<Branch> all = children();
    const auto found = std::ranges::find(all, wanted, &Branch::name);
    return found == all.end() ? Branch{} : *found;
  }
  bool has(std::string_view wanted) const { return (*this)[wanted].element != nullptr; }
};

bool mentions(std::string_view name, std::string_view word) {
  return name.find(word) != std::string_view::npos;
}

bool wants_derived_keys(const Branch& token) {
  return token.has("RequireDerivedKeys") || token.has("RequireExplicitDerivedKeys");
}

// Reads an alternative, or the BootstrapPolicy within one.
class SecurityReader {
 public:
  SecurityReader(const Branch& policy, Normaliser& normaliser, const Protection* outer = nullptr)
      : normaliser_(normaliser), outer_(outer), assertions_(policy.children()) {
    std::erase_if(assertions_, [](const Branch& each) {
      return !ns::is_security_policy(xml::namespace_of(each.element)) || is_ignorable(each.element);
    });
  }

  MessageSecurity read() {
    if (assertions_.empty()) return {};
    read_versions();
    read_binding();
    for (const Branch& assertion : assertions_) {
      if (assertion.name().ends_with("SupportingTokens")) {
        read_supporting(assertion);
      } else {
        read_coverage(assertion);
      }
    }
    if (is_transport() && !found_.binding.empty()) protection_.coverage = {};
    if (is_transport() && (protection_.is_endorsed() || protection_.bootstrap)) {
      protection_.timestamp = true;  // It is what an endorsing token signs.
    }
    if (needs_keys(protection_) || outer_ != nullptr) {
      found_.unsupported.insert(found_.unsupported.end(), details_.begin(), details_.end());
    }
    return std::move(found_);
  }

 private:
  bool is_transport() const { return protection_.binding == Binding::transport; }

  Branch find(std::string_view name) const {
    const auto found = std::ranges::find(assertions_, name, &Branch::name);
    return found == assertions_.end() ? Branch{} : *found;
  }

  void note(std::vector<std::string>& names, std::string_view name) {
    if (normaliser_.spend(sizeof(std::string) + name.size())) names.emplace_back(name);
  }
  void refuse(std::string_view name) { note(found_.unsupported, name); }
  // It matters only where we sign or encrypt.
  void refuse_detail(std::string_view name) { note(details_, name); }

  void read_versions() {
    const bool is_old = xml::namespace_of(assertions_.front().element) != ns::sp12;
    protection_.generation = is_old ? Generation::v2005 : Generation::v2007;
    if (find("Trust10").element != nullptr) protection_.generation = Generation::v2005;
    if (find("Trust13").element != nullptr) protection_.generation = Generation::v2007;
    if (outer_ != nullptr) protection_.generation = outer_->generation;
    const Branch wss11 = find("Wss11");
    if (wss11.element != nullptr) usual_reference_ = KeyReference::thumbprint;
    protection_.signature_confirmation = wss11.has("RequireSignatureConfirmation");
  }

  void read_binding() {
    Branch binding = find("SymmetricBinding");
    if (binding.element == nullptr) binding = find("AsymmetricBinding");
    if (binding.element == nullptr) binding = find("TransportBinding");
    found_.binding = binding.name();
    read_suite(binding["AlgorithmSuite"]);
    protection_.timestamp = binding.has("IncludeTimestamp");
    protection_.timestamp_last = binding["Layout"].has("LaxTsLast");
    if (found_.binding.empty() || found_.binding == "TransportBinding") return;

    protection_.encrypt_signature = binding.has("EncryptSignature");
    protection_.encrypt_before_signing = binding.has("EncryptBeforeSigning");
    if (binding.has("ProtectTokens")) refuse("ProtectTokens");
    const bool is_symmetric = found_.binding == "SymmetricBinding";
    protection_.binding = is_symmetric ? Binding::symmetric : Binding::asymmetric;
    const std::size_t refused = found_.unsupported.size();
    int tokens = 0;
    for (const Branch& role : binding.children()) {
      if (role.name().ends_with("Token") && read_role(role)) ++tokens;
    }
    if (tokens != (is_symmetric ? 1 : 2) && found_.unsupported.size() == refused) {
      refuse(found_.binding);
    }
  }

  void read_suite(const Branch& assertion) {
    Suite& suite = protection_.suite;
    for (const Branch& each : assertion.children()) {
      const std::string_view name = each.name();
      if (mentions(name, "XPath") || name == "STRTransform10") continue;
      const std::string_view size = name.substr(0, 8);
      const std::string_view variant = name.substr(size.size());
      if ((size != "Basic128" && size != "Basic192" && size != "Basic256") ||
          (!variant.empty() && variant != "Sha256" && variant != "GCM")) {
        refuse_detail(name);
        continue;
      }
      suite.key_size = parse_integer<std::size_t>(size.substr(5)).value_or(0) / 8;
      suite.digest = suite.signature = variant == "Sha256" ? Hash::sha256 : Hash::sha1;
      suite.gcm = variant == "GCM";
    }
    const std::string_view metros = xml::attribute(assertion.element, "signatureAlgorithm");
    if (metros == "SHA256withRSA") suite.signature = Hash::sha256;
    if (metros == "SHA1withRSA") suite.signature = Hash::sha1;
  }

  // Says whether it names a token.
  bool read_role(const Branch& role) {
    const bool is_symmetric = protection_.binding == Binding::symmetric;
    const bool is_initiator = role.name() == "InitiatorToken";
    if (is_symmetric ? role.name() != "ProtectionToken"
                     : !is_initiator && role.name() != "RecipientToken") {
      refuse(role.name());
      return false;
    }
    const std::vector<Branch> tokens = role.children();
    if (tokens.empty()) return false;
    const Branch& token = tokens.front();
    if (token.name() == "X509Token") {
      (is_initiator ? protection_.initiator : protection_.recipient) = read_certificate(token);
      if (wants_derived_keys(token) && !is_symmetric) refuse("RequireDerivedKeys");
      protection_.derived_keys = is_symmetric && wants_derived_keys(token);
    } else if (token.name() == "SecureConversationToken" && is_symmetric) {
      read_conversation(token);
    } else if (const TokenUse* use =
                   is_symmetric || is_initiator ? take_token(token, Purpose::protects) : nullptr) {
      if (use->proof != (is_symmetric ? Proof::secret : Proof::certificate)) refuse(token.name());
      protection_.derived_keys = use->derived_keys;
    } else {
      refuse(token.name());
    }
    return true;
  }

  // Null if it is no TokenUse, or a second one.
  TokenUse* take_token(const Branch& token, Purpose purpose) {
    if (protection_.token) return nullptr;
    const bool is_asymmetric =
        purpose == Purpose::protects && protection_.binding == Binding::asymmetric;
    protection_.token = read_token(token.element, purpose, is_asymmetric);
    if (!protection_.token) return nullptr;
    TokenUse& use = *protection_.token;
    normaliser_.spend(use.issuer.size() + use.wishes.size());
    check_token_options(token);
    use.derived_keys = wants_derived_keys(token) && purpose != Purpose::accompanies;
    if (use.derived_keys && use.proof == Proof::certificate) refuse("RequireDerivedKeys");
    return &use;
  }

  void check_token_options(const Branch& token) {
    for (const Branch& option : token.children()) {
      const std::string_view name = option.name();
      if (mentions(name, "PkiPath") || mentions(name, "Pkcs7") ||
          name.starts_with("RequireImpli") || name == "RequireEmbeddedTokenReference" ||
          name == "NoPassword" || name == "WssKerberosV5ApReqToken11") {
        refuse_detail(name);
      }
    }
  }

  CertificateUse read_certificate(const Branch& token) {
    check_token_options(token);
    CertificateUse use{.reference = usual_reference_};
    if (token.has("RequireKeyIdentifierReference")) use.reference = KeyReference::subject_key;
    if (token.has("RequireIssuerSerialReference")) use.reference = KeyReference::issuer_serial;
    if (token.has("RequireThumbprintReference")) use.reference = KeyReference::thumbprint;
    const std::string_view when = xml::attribute(token.element, "IncludeToken");
    const bool always = when.empty() || when.ends_with("/Always");
    use.from_initiator = always || when.ends_with("/Once") || when.ends_with("/AlwaysToRecipient");
    use.from_recipient = always || when.ends_with("/AlwaysToInitiator");
    return use;
  }

  void read_conversation(const Branch& token) {
    if (outer_ != nullptr || protection_.bootstrap) return refuse(token.name());
    check_token_options(token);
    protection_.derived_keys = wants_derived_keys(token);
    MessageSecurity inner =
        SecurityReader(token["BootstrapPolicy"], normaliser_, &protection_).read();
    if (inner.binding.empty()) refuse(token.name());
    for (const std::string& name : inner.unsupported) refuse(name);
    protection_.bootstrap = std::make_shared<const Protection>(std::move(inner.protection));
  }

  void read_supporting(const Branch& group) {
    const bool endorses = mentions(group.name(), "Endorsing");
    for (const Branch& each : group.children()) {
      if (each.name().ends_with("Token")) {
        read_supporting_token(each, group.name());
      } else if (endorses && each.name() == "SignedParts") {
        include(protection_.endorsed, read_parts(each));
      } else if (each.name().ends_with("Elements") && !is_transport()) {
        refuse(each.name());
      } else {
        read_coverage(each);
      }
    }
    // Without TLS, these want the endorsing token itself signed or encrypted.
    if (endorses && !is_transport() && group.name() != "EndorsingSupportingTokens" &&
        (group.has("X509Token") || group.has("UsernameToken"))) {
      refuse(group.name());
    }
  }

  void read_supporting_token(const Branch& token, std::string_view group) {
    const bool endorses = mentions(group, "Endorsing");
    const std::string_view name = token.name();
    if (name == "UsernameToken" && (!endorses || is_transport())) {
      check_token_options(token);
      protection_.username =
          std::max(protection_.username,
                   token.has("HashPassword") ? UsernameToken::digest : UsernameToken::text);
    } else if (name == "X509Token" && endorses && !protection_.endorsement) {
      protection_.endorsement = read_certificate(token);
      if (wants_derived_keys(token)) refuse("RequireDerivedKeys");
    } else if (name == "SecureConversationToken" && endorses &&
               found_.binding == "TransportBinding") {
      read_conversation(token);
    } else if (TokenUse* use =
                   take_token(token, endorses ? Purpose::endorses : Purpose::accompanies)) {
      use->is_signed = group.starts_with("Signed");
      // The policy of 2005 has no word for it, and WCF then demands it.
      use->is_encrypted =
          mentions(group, "Encrypted") ||
          (protection_.generation == Generation::v2005 && group == "SignedSupportingTokens" &&
           use->kind == TokenUse::Kind::issued);
      if (endorses && use->proof == Proof::none) refuse(name);
    } else {
      refuse(name);
    }
  }

  void read_coverage(const Branch& assertion) {
    const std::string_view name = assertion.name();
    if (name == "SignedParts") include(protection_.coverage.signed_parts, read_parts(assertion));
    if (name == "EncryptedParts") {
      include(protection_.coverage.encrypted_parts, read_parts(assertion));
    }
    const bool is_by_xpath = name.ends_with("Elements") && name != "RequiredElements";
    if (outer_ != nullptr && !is_transport() && (is_by_xpath || assertion.has("Attachments"))) {
      refuse(is_by_xpath ? name : "Attachments");
    }
  }

  Parts read_parts(const Branch& assertion) {
    if (assertion.nested.empty()) {
      return {.body = true, .all_headers = assertion.name() == "SignedParts"};
    }
    Parts parts{.body = assertion.has("Body")};
    for (const Branch& part : assertion.children()) {
      if (part.name() != "Header") continue;
      const std::string_view ns = xml::attribute(part.element, "Namespace");
      const std::string_view name = xml::attribute(part.element, "Name");
      const std::size_t size = sizeof(Parts::Header) + ns.size() + name.size();
      header_names_size_ += size;
      if (header_names_size_ > max_header_names_size || !normaliser_.spend(size / 8)) {
        refuse("Header");
        break;
      }
      parts.headers.push_back({std::string(ns), std::string(name == "*" ? "" : name)});
    }
    return parts;
  }

  Normaliser& normaliser_;
  const Protection* outer_;  // Null unless this is a bootstrap.
  std::vector<Branch> assertions_;
  MessageSecurity found_;
  Protection& protection_ = found_.protection;
  KeyReference usual_reference_ = KeyReference::issuer_serial;
  std::vector<std::string> details_;
  std::size_t header_names_size_ = 0;
};

}  // namespace

MessageSecurity read_message_security(const Alternative& alternative, Normaliser& normaliser) {
  const auto is_about_security = [](const Assertion& each) {
    return ns::is_security_policy(xml::namespace_of(each.element));
  };
  if (std::ranges::none_of(alternative, is_about_security)) return {};
  if (!normaliser.spend(steps_to_read_assertion * alternative.size())) return {};
  return SecurityReader({.nested = alternative}, normaliser).read();
}

bool is_ignorable(const xmlNode* assertion) {
  return is_true(xml::attribute(assertion, "Ignorable")) ||
         xml::attribute(assertion, "visibility") == "private";
}

}  // namespace rmproxy::policy
