#include "proxy/wss/markup.h"

#include "base/base64.h"
#include "proxy/soap/escape.h"
#include "proxy/wss/names.h"

namespace rmproxy::wss::markup {
namespace {

std::string token_reference(std::string_view content, std::string_view type = {}) {
  std::string out;
  append(out, R"(<o:SecurityTokenReference xmlns:o=")", uri::wsse, "\"");
  if (type == uri::wrapped_key || type == uri::wrapped_key_digest) {
    append(out, R"( xmlns:k=")", uri::wsse11, R"(" k:TokenType=")", uri::wrapped_key, "\"");
  }
  append(out, ">", content, "</o:SecurityTokenReference>");
  return out;
}

std::string key_info(std::string_view reference) {
  if (reference.empty()) return {};
  return fmt::format(R"(<KeyInfo xmlns="{}">{}</KeyInfo>)", uri::dsig, reference);
}

}  // namespace

std::string reference_by_id(std::string_view id, std::string_view type) {
  return token_reference(
      fmt::format(R"(<o:Reference URI="#{}" ValueType="{}"/>)", soap::escaped(id), type), type);
}

std::string reference_by_value(std::string_view bytes, std::string_view type) {
  return token_reference(
      fmt::format(R"(<o:KeyIdentifier EncodingType="{}" ValueType="{}">{}</o:KeyIdentifier>)",
                  uri::base64, type, to_base64(bytes)),
      type);
}

std::string reference_to(const Certificate& certificate, policy::KeyReference kind) {
  using enum policy::KeyReference;
  if (kind == thumbprint) return reference_by_value(certificate->thumbprint, uri::thumbprint);
  if (kind == subject_key) return reference_by_value(certificate->subject_key, uri::subject_key);
  return token_reference(
      fmt::format(R"(<X509Data xmlns="{}"><X509IssuerSerial><X509IssuerName>{}</X509IssuerName>)"
                  "<X509SerialNumber>{}</X509SerialNumber></X509IssuerSerial></X509Data>",
                  uri::dsig, soap::escaped(certificate->issuer), certificate->serial));
}

std::string certificate_token(std::string_view id, const Certificate& certificate) {
  return fmt::format(R"(<o:BinarySecurityToken xmlns:o="{}" xmlns:u="{}" u:Id="{}" )"
                     R"(EncodingType="{}" ValueType="{}">{}</o:BinarySecurityToken>)",
                     uri::wsse, uri::wsu, id, uri::base64, uri::x509, to_base64(certificate->der));
}

std::string encrypted_key(std::string_view id, std::string_view reference, std::string_view wrapped,
                          std::string_view reference_list) {
  return fmt::format(
      R"(<e:EncryptedKey xmlns:e="{}" Id="{}"><e:EncryptionMethod Algorithm="{}"/>{})"
      "<e:CipherData><e:CipherValue>{}</e:CipherValue></e:CipherData>{}"
      "</e:EncryptedKey>",
      uri::xenc, id, uri::rsa_oaep, key_info(reference), to_base64(wrapped), reference_list);
}

std::string derived_key(std::string_view id, policy::Generation generation,
                        std::string_view reference, std::size_t size, std::string_view nonce) {
  return fmt::format(R"(<c:DerivedKeyToken xmlns:c="{}" xmlns:u="{}" u:Id="{}">{})"
                     "<c:Offset>0</c:Offset><c:Length>{}</c:Length><c:Nonce>{}</c:Nonce>"
                     "</c:DerivedKeyToken>",
                     uri::conversation(generation), uri::wsu, id, reference, size,
                     to_base64(nonce));
}

std::string reference_list(const std::vector<std::string>& ids) {
  std::string out;
  if (ids.empty()) return out;
  append(out, R"(<e:ReferenceList xmlns:e=")", uri::xenc, "\">");
  for (const std::string& id : ids) append(out, R"(<e:DataReference URI="#)", id, "\"/>");
  return out += "</e:ReferenceList>";
}

std::string encrypted_data(std::string_view id, std::string_view type, const policy::Suite& suite,
                           std::string_view reference, std::string_view sealed) {
  std::string out = fmt::format(
      R"(<e:EncryptedData xmlns:e="{0}" Id="{1}" Type="{0}{2}"><e:EncryptionMethod Algorithm="{3}"/>)",
      uri::xenc, id, type, uri::cipher(suite));
  append(out, key_info(reference), "<e:CipherData><e:CipherValue>", to_base64(sealed),
         "</e:CipherValue></e:CipherData></e:EncryptedData>");
  return out;
}

std::string confirmation(std::string_view signature) {
  return fmt::format(R"(<k:SignatureConfirmation xmlns:k="{}"{}/>)", uri::wsse11,
                     signature.empty() ? "" : R"( Value=")" + to_base64(signature) + '"');
}

std::string signed_info(const policy::Suite& suite, bool is_rsa,
                        const std::vector<Digested>& parts) {
  std::string out;
  append(out, R"(<SignedInfo xmlns=")", uri::dsig, R"("><CanonicalizationMethod Algorithm=")",
         uri::exclusive_c14n, R"("></CanonicalizationMethod><SignatureMethod Algorithm=")",
         uri::signature(suite.signature, is_rsa), R"("></SignatureMethod>)");
  for (const auto& [id, digest, is_dereferenced] : parts) {
    append(out, R"(<Reference URI="#)", id, R"("><Transforms><Transform Algorithm=")");
    if (is_dereferenced) {
      append(out, uri::token_transform, R"("><o:TransformationParameters xmlns:o=")", uri::wsse,
             R"("><CanonicalizationMethod Algorithm=")", uri::exclusive_c14n,
             R"("></CanonicalizationMethod></o:TransformationParameters>)");
    } else {
      append(out, uri::exclusive_c14n, R"(">)");
    }
    append(out, R"(</Transform></Transforms><DigestMethod Algorithm=")", uri::digest(suite.digest),
           R"("></DigestMethod><DigestValue>)", to_base64(digest), "</DigestValue></Reference>");
  }
  return out += "</SignedInfo>";
}

std::string signature(std::string_view id, std::string_view signed_info, std::string_view value,
                      std::string_view reference) {
  std::string out;
  append(out, R"(<Signature xmlns=")", uri::dsig, R"(" Id=")", id, "\">", signed_info,
         "<SignatureValue>", to_base64(value), "</SignatureValue><KeyInfo>", reference,
         "</KeyInfo></Signature>");
  return out;
}

}  // namespace rmproxy::wss::markup
