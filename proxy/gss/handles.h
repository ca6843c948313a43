// Owners for GSSAPI's handles, and its errors in words. For this folder only.
#pragma once

#include <gssapi/gssapi.h>
#include <gssapi/gssapi_ext.h>
#include <gssapi/gssapi_krb5.h>

#include <initializer_list>
#include <string>
#include <string_view>

#include "base/result.h"

namespace rmproxy::gss {

template <typename T, OM_uint32 (*release)(OM_uint32*, T*)>
struct Handle {
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    OM_uint32 ignored = 0;
    release(&ignored, &value);
  }

  T value{};
};

inline OM_uint32 delete_context(OM_uint32* minor, gss_ctx_id_t* context) {
  return gss_delete_sec_context(minor, context, GSS_C_NO_BUFFER);
}

using Buffer = Handle<gss_buffer_desc, gss_release_buffer>;
using Name = Handle<gss_name_t, gss_release_name>;
using Credential = Handle<gss_cred_id_t, gss_release_cred>;
using SecurityContext = Handle<gss_ctx_id_t, delete_context>;

gss_OID spnego_mechanism();
gss_OID ntlm_mechanism();

// For input, which GSSAPI only reads.
gss_buffer_desc buffer_of(std::string_view bytes);
std::string text_of(const Buffer& buffer);
Error error_of(OM_uint32 major, OM_uint32 minor);

Result<> import_name(Name& name, std::string_view text, gss_OID type);
// Takes them from `store` alone. Under SPNEGO, `inner` is the only mechanism that is agreed to.
Result<> acquire(Credential& credential, gss_name_t name, gss_cred_usage_t usage, gss_OID outer,
                 gss_OID inner, std::initializer_list<gss_key_value_element_desc> store);

}  // namespace rmproxy::gss
