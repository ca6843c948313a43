#include "policy/security_writer.h"

#include <fmt/core.h>

#include "policy/namespaces.h"
#include "policy/security_report.h"
#include "policy/xml.h"

namespace rmproxy::policy {
namespace {

std::string flag(std::string_view name, bool is_set = true) {
  return is_set ? fmt::format("<sp:{}/>", name) : "";
}

std::string write_parts(std::string_view name, const Parts& parts) {
  if (parts.all_headers) return flag(name);
  std::string content = flag("Body", parts.body);
  for (const auto& [ns, header] : parts.headers) {
    content += fmt::format(R"(<sp:Header {}Namespace="{}"/>)",
                           header.empty() ? "" : fmt::format(R"(Name="{}" )", xml::escape(header)),
                           xml::escape(ns));
  }
  return content.empty() ? "" : fmt::format("<sp:{0}>{1}</sp:{0}>", name, content);
}

std::string write_suite(const Suite& suite) {
  const std::string name = suite_name(suite);
  const std::string cxfs =
      fmt::format(R"(<cxf:{} xmlns:cxf="http://cxf.apache.org/custom/security-policy"/>)", name);
  const std::string metros =
      fmt::format(R"( signatureAlgorithm="SHA{}withRSA")", suite.signature == Hash::sha1 ? 1 : 256);
  const bool is_usual = suite.signature == Hash::sha1 && suite.digest == Hash::sha1;
  return nest("sp:AlgorithmSuite", suite.gcm ? cxfs : flag(name), is_usual ? "" : metros);
}

class SecurityWriter {
 public:
  SecurityWriter(const Protection& protection, bool http_basic)
      : protection_(protection), http_basic_(http_basic) {}

  std::string write() const {
    return binding() + supporting_tokens() + versions() + write_coverage(protection_.coverage);
  }

 private:
  bool is_old() const { return protection_.generation == Generation::v2005; }
  bool is_transport() const { return protection_.binding == Binding::transport; }

  std::string token(std::string_view name, std::string_view when, std::string_view content) const {
    return nest(name, content,
                fmt::format(R"( sp:IncludeToken="{}/IncludeToken/{}")",
                            security_namespace(protection_.generation), when));
  }

  std::string derived_keys() const { return flag("RequireDerivedKeys", protection_.derived_keys); }

  std::string certificate(const CertificateUse& use, const std::string& options = "") const {
    std::string_view when = use.from_initiator ? "AlwaysToRecipient" : "Never";
    if (use.from_recipient) when = use.from_initiator ? "Always" : "AlwaysToInitiator";
    return token(
        "sp:X509Token", when,
        options +
            flag("RequireKeyIdentifierReference", use.reference == KeyReference::subject_key) +
            flag("RequireIssuerSerialReference", use.reference == KeyReference::issuer_serial) +
            flag("RequireThumbprintReference", use.reference == KeyReference::thumbprint) +
            flag("WssX509V3Token10"));
  }

  std::string conversation() const {
    return token("sp:SecureConversationToken", "AlwaysToRecipient",
                 derived_keys() + nest("sp:BootstrapPolicy",
                                       write_protection(*protection_.bootstrap, http_basic_)));
  }

  std::string binding_tokens() const {
    if (protection_.binding == Binding::asymmetric) {
      return nest("sp:InitiatorToken", certificate(protection_.initiator)) +
             nest("sp:RecipientToken", certificate(protection_.recipient));
    }
    if (protection_.binding == Binding::symmetric) {
      return nest("sp:ProtectionToken", protection_.bootstrap
                                            ? conversation()
                                            : certificate(protection_.recipient, derived_keys()));
    }
    return nest("sp:TransportToken",
                is_old() ? R"(<sp:HttpsToken RequireClientCertificate="false"/>)"
                         : nest("sp:HttpsToken", flag("HttpBasicAuthentication", http_basic_)));
  }

  std::string binding() const {
    return nest("sp:" + binding_name(protection_.binding),
                binding_tokens() + write_suite(protection_.suite) +
                    nest("sp:Layout", flag(protection_.timestamp_last ? "LaxTsLast" : "Strict")) +
                    flag("IncludeTimestamp", protection_.timestamp) +
                    flag("EncryptBeforeSigning", protection_.encrypt_before_signing) +
                    flag("EncryptSignature", protection_.encrypt_signature) +
                    flag("OnlySignEntireHeadersAndBody", !is_transport()));
  }

  std::string supporting_tokens() const {
    std::string out;
    if (protection_.username != UsernameToken::none) {
      out += nest(is_old() || is_transport() ? "sp:SignedSupportingTokens"
                                             : "sp:SignedEncryptedSupportingTokens",
                  token("sp:UsernameToken", "AlwaysToRecipient",
                        flag("HashPassword", protection_.username == UsernameToken::digest) +
                            flag("WssUsernameToken10")));
    }
    std::string endorsing = is_transport() && protection_.bootstrap ? conversation() : "";
    if (protection_.endorsement) endorsing += certificate(*protection_.endorsement);
    if (endorsing.empty()) return out;
    return out + nest("sp:EndorsingSupportingTokens",
                      endorsing + write_parts("SignedParts", protection_.endorsed));
  }

  std::string versions() const {
    return nest("sp:Wss11",
                flag("MustSupportRefKeyIdentifier") + flag("MustSupportRefIssuerSerial") +
                    flag("MustSupportRefThumbprint") + flag("MustSupportRefEncryptedKey") +
                    flag("RequireSignatureConfirmation", protection_.signature_confirmation)) +
           nest(is_old() ? "sp:Trust10" : "sp:Trust13", flag("MustSupportIssuedTokens") +
                                                            flag("RequireClientEntropy") +
                                                            flag("RequireServerEntropy"));
  }

  const Protection& protection_;
  bool http_basic_;
};

}  // namespace

std::string_view security_namespace(Generation generation) {
  return generation == Generation::v2005 ? ns::sp11 : ns::sp12;
}

std::string nest(std::string_view name, std::string_view content, std::string_view attributes) {
  return fmt::format("<{0}{2}><wsp:Policy>{1}</wsp:Policy></{0}>", name, content, attributes);
}

std::string write_protection(const Protection& protection, bool http_basic) {
  return SecurityWriter(protection, http_basic).write();
}

std::string write_coverage(const Coverage& coverage) {
  return write_parts("SignedParts", coverage.signed_parts) +
         write_parts("EncryptedParts", coverage.encrypted_parts);
}

}  // namespace rmproxy::policy
