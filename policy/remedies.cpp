#include "policy/remedies.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

namespace rmproxy::policy {
namespace {

constexpr std::string_view for_windows =
    "the partner could take a certificate or a user name in place of a Windows login (in WCF: "
    R"(clientCredentialType="Certificate" or "UserName", with negotiateServiceCredential="false"))";
constexpr std::string_view for_federation =
    "the partner could take a certificate or a user name in place of a token from an STS";
constexpr std::string_view for_suites =
    "the partner could use the suite Basic256 or Basic256Sha256";
constexpr std::string_view for_roles =
    "the partner could use one token for both signing and encryption";

// By a part of the name. The first that fits counts.
const std::initializer_list<std::pair<std::string_view, std::string_view>> remedies{
    {"SpnegoContextToken", for_windows},
    {"KerberosToken", for_windows},
    {"SslContextToken",
     R"(the partner could set negotiateServiceCredential="false", and give you its certificate)"},
    {"IssuedToken", for_federation},
    {"SamlToken", for_federation},
    {"TripleDes", for_suites},
    {"Rsa15", for_suites},
    {"InclusiveC14N", "the partner could use exclusive canonicalisation, which is the default"},
    {"ProtectTokens", "the partner could leave its tokens out of the signature"},
    {"Elements",
     "the partner could protect the whole Body or whole headers, by SignedParts and "
     "EncryptedParts"},
    {"Attachments", "the partner could use MTOM, whose parts are protected with the Body"},
    {"RequireDerivedKeys",
     "the partner could drop it, or derive keys only from the "
     "ProtectionToken of a SymmetricBinding or from a conversation"},
    {"RequireImpli", "the partner could ask for RequireDerivedKeys"},
    {"CompositeDuplex",
     "it cannot go with SecureConversation; the partner could offer "
     "wsHttpBinding in place of wsDualHttpBinding"},
    {"SequenceSTR", "the partner could drop it, or use SecureConversation"},
    {"EncryptBeforeSigning",
     "it cannot go with a UsernameToken, EncryptSignature or encrypted "
     "headers; the partner could sign first"},
    {"SignatureToken", for_roles},
    {"EncryptionToken", for_roles},
    {"EndorsingSupportingTokens", "the partner could ask for plain EndorsingSupportingTokens"},
    {"SecureConversationToken",
     "it needs a BootstrapPolicy with a binding, and must be the ProtectionToken of a "
     "SymmetricBinding or endorse under a TransportBinding"},
    {"X509Token", "as a supporting token, there may be one, which endorses under a binding"},
    {"SymmetricBinding", "it needs a ProtectionToken, the same for all operations"},
    {"AsymmetricBinding",
     "it needs an InitiatorToken and a RecipientToken, the same for all operations"},
    {"Parts", "the policy has no binding that says how to protect them"},
    {"Header", "the partner could name fewer headers, or whole namespaces"},
    {"BinaryEncoding", "the partner could use textMessageEncoding or mtomMessageEncoding"},
};

}  // namespace

std::string_view remedy_for(std::string_view assertion) {
  const auto* found = std::ranges::find_if(
      remedies, [&](const auto& each) { return assertion.find(each.first) != assertion.npos; });
  return found == remedies.end() ? "" : found->second;
}

}  // namespace rmproxy::policy
