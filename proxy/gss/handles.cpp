#include "proxy/gss/handles.h"

#include <array>
#include <vector>

namespace rmproxy::gss {
namespace {

std::string status_text(OM_uint32 status, int kind) {
  OM_uint32 ignored = 0;
  OM_uint32 more = 0;
  Buffer text;
  gss_display_status(&ignored, status, kind, GSS_C_NO_OID, &more, &text.value);
  const std::string words = text_of(text);
  return words.substr(0, words.find('\0'));
}

}  // namespace

gss_OID spnego_mechanism() {
  static std::array<unsigned char, 6> bytes{0x2b, 6, 1, 5, 5, 2};
  static gss_OID_desc oid{bytes.size(), bytes.data()};
  return &oid;
}

gss_OID ntlm_mechanism() {
  static std::array<unsigned char, 10> bytes{0x2b, 6, 1, 4, 1, 0x82, 0x37, 2, 2, 10};
  static gss_OID_desc oid{bytes.size(), bytes.data()};
  return &oid;
}

gss_buffer_desc buffer_of(std::string_view bytes) {
  return {bytes.size(), const_cast<char*>(bytes.data())};
}

std::string text_of(const Buffer& buffer) {
  if (buffer.value.length == 0) return {};
  return {static_cast<const char*>(buffer.value.value), buffer.value.length};
}

Error error_of(OM_uint32 major, OM_uint32 minor) {
  const std::string detail = minor == 0 ? "" : status_text(minor, GSS_C_MECH_CODE);
  if (major == GSS_S_FAILURE && !detail.empty()) return {detail};
  return {status_text(major, GSS_C_GSS_CODE) + (detail.empty() ? "" : ": " + detail)};
}

Result<> import_name(Name& name, std::string_view text, gss_OID type) {
  OM_uint32 minor = 0;
  gss_buffer_desc buffer = buffer_of(text);
  const OM_uint32 major = gss_import_name(&minor, &buffer, type, &name.value);
  if (major != GSS_S_COMPLETE) return error_of(major, minor);
  return {};
}

Result<> acquire(Credential& credential, gss_name_t name, gss_cred_usage_t usage, gss_OID outer,
                 gss_OID inner, std::initializer_list<gss_key_value_element_desc> store) {
  std::vector<gss_key_value_element_desc> elements(store);
  const gss_key_value_set_desc source{static_cast<OM_uint32>(elements.size()), elements.data()};
  gss_OID_set_desc wanted{1, outer};
  OM_uint32 minor = 0;
  OM_uint32 major = gss_acquire_cred_from(&minor, name, GSS_C_INDEFINITE, &wanted, usage, &source,
                                          &credential.value, nullptr, nullptr);
  if (major == GSS_S_COMPLETE && outer != inner) {
    gss_OID_set_desc agreed{1, inner};
    major = gss_set_neg_mechs(&minor, credential.value, &agreed);
  }
  if (major != GSS_S_COMPLETE) return error_of(major, minor);
  return {};
}

}  // namespace rmproxy::gss
