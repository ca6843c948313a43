// Pieces of WS-SecurityPolicy, in the shape that WCF publishes.
#pragma once

#include "tests/policy/samples.h"

namespace rmproxy::policy::samples {

inline std::string sp(const std::string& name, const std::string& nested = "",
                      const std::string& attributes = "") {
  return "<sp:" + name + attributes + ">" + in_policy(nested) + "</sp:" + name + ">";
}

inline std::string x509(const std::string& when, const std::string& options = "") {
  return sp("X509Token", options, " sp:IncludeToken='urn:sp/IncludeToken/" + when + "'");
}

inline std::string symmetric(const std::string& token, const std::string& more = "") {
  return sp("SymmetricBinding", sp("ProtectionToken", token) + "<sp:IncludeTimestamp/>" + more);
}

inline std::string asymmetric(const std::string& more = "", const std::string& options = "") {
  return sp("AsymmetricBinding", sp("InitiatorToken", x509("AlwaysToRecipient", options)) +
                                     sp("RecipientToken", x509("Never", options)) + more);
}

inline std::string conversation(const std::string& bootstrap, const std::string& options = "") {
  return sp("SecureConversationToken", options + sp("BootstrapPolicy", bootstrap));
}

inline std::string issued(const std::string& key_type, const std::string& options = "") {
  return "<sp:IssuedToken><sp:Issuer><x:Address>https://sts.example/</x:Address></sp:Issuer>"
         "<sp:RequestSecurityTokenTemplate xmlns:t='urn:trust'><t:TokenType>urn:saml</t:TokenType>"
         "<t:KeySize>128</t:KeySize><t:KeyType>urn:trust/" +
         key_type + "</t:KeyType></sp:RequestSecurityTokenTemplate>" + in_policy(options) +
         "</sp:IssuedToken>";
}

inline const std::string derived = "<sp:RequireDerivedKeys/>";
inline const std::string over_tls = sp("TransportBinding", sp("TransportToken", sp("HttpsToken")));
inline const std::string by_name = sp("SignedSupportingTokens", sp("UsernameToken"));
inline const std::string by_assertion = sp("SignedSupportingTokens", sp("SamlToken"));
inline const std::string by_certificate =
    sp("EndorsingSupportingTokens", x509("AlwaysToRecipient"));
inline const std::string signed_body = "<sp:SignedParts><sp:Body/></sp:SignedParts>";
inline const std::string encrypted_body = "<sp:EncryptedParts><sp:Body/></sp:EncryptedParts>";

// wsHttpBinding with message security, whose bootstrap has these credentials.
inline std::string ws_http(const std::string& credentials) {
  return symmetric(conversation(signed_body + encrypted_body + symmetric(x509("Never", derived)) +
                                    credentials + sp("Wss11"),
                                derived),
                   "<sp:EncryptSignature/>");
}

}  // namespace rmproxy::policy::samples
