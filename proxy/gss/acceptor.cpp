#include "proxy/gss/acceptor.h"

#include "proxy/gss/handles.h"

namespace rmproxy::gss {

Result<Accepted> accept(const std::string& keytab, std::string_view token) {
  const Error no_ticket{"it shows no Kerberos ticket, and NTLM is not taken from callers"};
  if (token.empty() || token.starts_with("NTLMSSP")) return no_ticket;
  const std::string file = "FILE:" + keytab;
  Credential own;
  if (const Result<> acquired = acquire(own, GSS_C_NO_NAME, GSS_C_ACCEPT, spnego_mechanism(),
                                        gss_mech_krb5, {{"keytab", file.c_str()}});
      !acquired) {
    return Error{"[server] keytab cannot be used: " + acquired.error().message};
  }
  SecurityContext context;
  Name caller;
  Buffer output;
  gss_buffer_desc input = buffer_of(token);
  OM_uint32 minor = 0;
  OM_uint32 major =
      gss_accept_sec_context(&minor, &context.value, own.value, &input, GSS_C_NO_CHANNEL_BINDINGS,
                             &caller.value, nullptr, &output.value, nullptr, nullptr, nullptr);
  if (major == GSS_S_CONTINUE_NEEDED || major == GSS_S_BAD_MECH) return no_ticket;
  Buffer name;
  if (major == GSS_S_COMPLETE) major = gss_display_name(&minor, caller.value, &name.value, nullptr);
  if (major != GSS_S_COMPLETE) return error_of(major, minor);
  return Accepted{text_of(name), text_of(output)};
}

}  // namespace rmproxy::gss
