#include "policy/remedies.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

namespace rmproxy::policy {
namespace {

constexpr std::string_view for_tokens =
    "a policy may have one Kerberos, SPNEGO, issued or SAML token; to sign, it needs a key: a "
    "secret as a ProtectionToken, a certificate's as an InitiatorToken";
constexpr std::string_view for_suites =
    "the partner could use the suite Basic256 or Basic256Sha256";
constexpr std::string_view for_roles =
    "the partner could use one token for both signing and encryption";

// By a part of the name. The first that fits counts.
const std::initializer_list<std::pair<std::string_view, std::string_view>> remedies{
    {"SpnegoContextToken", for_tokens},
    {"KerberosToken", for_tokens},
    {"ApReq", "the partner could ask for WssGssKerberosV5ApReqToken11"},
    {"SslContextToken",
     R"(the partner could set negotiateServiceCredential="false", and give you its certificate)"},
    {"IssuedToken", for_tokens},
    {"SamlToken", for_tokens},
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
     "ProtectionToken of a SymmetricBinding, from a conversation or from the secret of a token in "
     "plain EndorsingSupportingTokens"},
    {"RequireImpli", "the partner could ask for RequireDerivedKeys"},
    {"CompositeDuplex",
     "a callback has no key without SecureConversation; the partner could turn that on"},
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
