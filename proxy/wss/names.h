// The URIs of WS-Security, XML Signature, XML Encryption, WS-Trust and WS-SecureConversation.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "policy/protection.h"
#include "proxy/soap/namespaces.h"

namespace rmproxy::wss::uri {

using soap::ns::wsse;
using soap::ns::wsu;
using soap::ns::xenc;

inline constexpr std::string_view dsig = "http://www.w3.org/2000/09/xmldsig#";
inline constexpr std::string_view wsse11 =
    "http://docs.oasis-open.org/wss/oasis-wss-wssecurity-secext-1.1.xsd";
inline constexpr std::string_view exclusive_c14n = "http://www.w3.org/2001/10/xml-exc-c14n#";
inline constexpr std::string_view rsa_oaep = "http://www.w3.org/2001/04/xmlenc#rsa-oaep-mgf1p";
inline constexpr std::string_view base64 =
    "http://docs.oasis-open.org/wss/2004/01/"
    "oasis-200401-wss-soap-message-security-1.0#Base64Binary";
inline constexpr std::string_view token_transform =
    "http://docs.oasis-open.org/wss/2004/01/"
    "oasis-200401-wss-soap-message-security-1.0#STR-Transform";
inline constexpr std::string_view x509 =
    "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-x509-token-profile-1.0#X509v3";
inline constexpr std::string_view subject_key =
    "http://docs.oasis-open.org/wss/2004/01/"
    "oasis-200401-wss-x509-token-profile-1.0#X509SubjectKeyIdentifier";
inline constexpr std::string_view thumbprint =
    "http://docs.oasis-open.org/wss/oasis-wss-soap-message-security-1.1#ThumbprintSHA1";
inline constexpr std::string_view wrapped_key =
    "http://docs.oasis-open.org/wss/oasis-wss-soap-message-security-1.1#EncryptedKey";
inline constexpr std::string_view wrapped_key_digest =
    "http://docs.oasis-open.org/wss/oasis-wss-soap-message-security-1.1#EncryptedKeySHA1";

constexpr std::string_view trust(policy::Generation generation) {
  return generation == policy::Generation::v2005 ? soap::ns::trust2005 : soap::ns::trust2007;
}

constexpr std::string_view conversation(policy::Generation generation) {
  return generation == policy::Generation::v2005
             ? "http://schemas.xmlsoap.org/ws/2005/02/sc"
             : "http://docs.oasis-open.org/ws-sx/ws-secureconversation/200512";
}

constexpr std::string_view digest(policy::Hash hash) {
  return hash == policy::Hash::sha1 ? "http://www.w3.org/2000/09/xmldsig#sha1"
                                    : "http://www.w3.org/2001/04/xmlenc#sha256";
}

inline std::string signature(policy::Hash hash, bool is_rsa) {
  return fmt::format(
      fmt::runtime(hash == policy::Hash::sha1 ? "http://www.w3.org/2000/09/xmldsig#{}-sha1"
                                              : "http://www.w3.org/2001/04/xmldsig-more#{}-sha256"),
      is_rsa ? "rsa" : "hmac");
}

inline std::string cipher(const policy::Suite& suite) {
  return fmt::format(fmt::runtime(suite.gcm ? "http://www.w3.org/2009/xmlenc11#aes{}-gcm"
                                            : "http://www.w3.org/2001/04/xmlenc#aes{}-cbc"),
                     suite.key_size * 8);
}

}  // namespace rmproxy::wss::uri
