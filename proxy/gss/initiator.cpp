#include "proxy/gss/initiator.h"

#include <algorithm>
#include <optional>

#include "proxy/gss/handles.h"
#include "proxy/gss/tickets.h"

namespace rmproxy::gss {

struct Credentials {
  std::optional<Tickets> tickets;  // Unset for NTLM.
  gss_OID mechanism = spnego_mechanism();
  Credential own;
  Name service;
};

struct Context {
  std::shared_ptr<const Credentials> credentials;
  SecurityContext handle;
  OM_uint32 flags = 0;
};

namespace {

// In place of the defaults, which are those of the account that runs the proxy.
constexpr gss_key_value_element_desc no_cache{"ccache", "MEMORY:rmproxy-none"};
constexpr gss_key_value_element_desc no_keytab{"client_keytab", "MEMORY:rmproxy-none"};

OM_uint32 flags_for(Aim aim, bool is_kerberos) {
  // A Kerberos service gives its reason for a refusal only to one who asks for mutual proof.
  const OM_uint32 mutual = is_kerberos && aim != Aim::sealing_at_once ? GSS_C_MUTUAL_FLAG : 0;
  if (aim == Aim::login) return is_kerberos ? mutual : GSS_C_INTEG_FLAG;
  return mutual | GSS_C_CONF_FLAG | GSS_C_INTEG_FLAG;
}

}  // namespace

Initiator::Initiator(Identity identity, std::string host, Mechanism mechanism)
    : identity_(std::move(identity)), host_(std::move(host)), mechanism_(mechanism) {}

std::chrono::system_clock::time_point Initiator::ready_until() const {
  if (!credentials_) return {};
  return credentials_->tickets ? credentials_->tickets->due()
                               : std::chrono::system_clock::time_point::max();
}

Result<Token, Refusal> Initiator::open(std::string_view binding, Aim aim) {
  if (std::chrono::system_clock::now() >= ready_until()) {
    const Acquired fresh = credentials();
    if (!fresh) return fresh.error();
    credentials_ = *fresh;
  }
  const auto context = std::make_shared<Context>();
  context->credentials = credentials_;
  context->flags = flags_for(aim, credentials_->tickets.has_value());
  return answer(context, {}, binding);
}

Result<Token, Refusal> Initiator::answer(const std::shared_ptr<Context>& context,
                                         std::string_view challenge, std::string_view binding) {
  const Credentials& credentials = *context->credentials;
  gss_channel_bindings_struct channel{};
  channel.application_data = buffer_of(binding);
  gss_buffer_desc input = buffer_of(challenge);
  Buffer output;
  OM_uint32 minor = 0;
  const OM_uint32 major = gss_init_sec_context(
      &minor, credentials.own.value, &context->handle.value, credentials.service.value,
      credentials.mechanism, context->flags, GSS_C_INDEFINITE, binding.empty() ? nullptr : &channel,
      &input, nullptr, &output.value, nullptr, nullptr);
  if (major != GSS_S_COMPLETE && major != GSS_S_CONTINUE_NEEDED)
    return Refusal{.cause = error_of(major, minor).message};
  return Token{text_of(output), credentials.tickets.has_value(), major == GSS_S_COMPLETE, context};
}

Result<std::string> Initiator::key_of(const Context& context) {
  Handle<gss_buffer_set_t, gss_release_buffer_set> found;
  OM_uint32 minor = 0;
  const OM_uint32 major = gss_inquire_sec_context_by_oid(&minor, context.handle.value,
                                                         GSS_C_INQ_SSPI_SESSION_KEY, &found.value);
  if (major != GSS_S_COMPLETE) return error_of(major, minor);
  const gss_buffer_desc& key = found.value->elements[0];
  return std::string(static_cast<const char*>(key.value), key.length);
}

Result<std::string> Initiator::unwrap(const Context& context, std::string_view sealed) {
  gss_buffer_desc input = buffer_of(sealed);
  Buffer output;
  OM_uint32 minor = 0;
  int was_encrypted = 0;
  const OM_uint32 major =
      gss_unwrap(&minor, context.handle.value, &input, &output.value, &was_encrypted, nullptr);
  if (GSS_ERROR(major) != 0) return error_of(major, minor);
  if (was_encrypted == 0) return Error{"it was signed, but not encrypted"};
  return text_of(output);
}

Initiator::Acquired Initiator::credentials() const {
  if (mechanism_ == Mechanism::kerberos) return for_kerberos();
  if (mechanism_ == Mechanism::ntlm || identity_.user.find('\\') != std::string::npos)
    return for_ntlm();
  Acquired kerberos = for_kerberos();
  const bool has_no_kdc = !kerberos && kerberos.error().kind == Refusal::Kind::no_realm;
  if (has_no_kdc && identity_.keytab.empty() && identity_.service.empty()) return for_ntlm();
  return kerberos;
}

Initiator::Acquired Initiator::for_kerberos() const {
  const auto made = std::make_shared<Credentials>();
  if (mechanism_ == Mechanism::kerberos) made->mechanism = gss_mech_krb5;
  Tickets& tickets = made->tickets.emplace();
  if (const auto obtained = tickets.obtain(identity_, host_); !obtained) return obtained.error();
  Result<> done = import_name(made->service, tickets.service_name(), GSS_KRB5_NT_PRINCIPAL_NAME);
  if (done) {
    done = acquire(made->own, GSS_C_NO_NAME, GSS_C_INITIATE, made->mechanism, gss_mech_krb5,
                   {{"ccache", tickets.cache_name().c_str()}, no_keytab});
  }
  if (!done) return Refusal{.cause = done.error().message};
  return {made};
}

Initiator::Acquired Initiator::for_ntlm() const {
  const auto made = std::make_shared<Credentials>();
  if (mechanism_ == Mechanism::ntlm) made->mechanism = ntlm_mechanism();
  std::string service = identity_.service_at(host_);
  service = service.substr(0, service.find('@'));
  std::ranges::replace(service, '/', '@');
  Name user;
  Result<> done = import_name(user, identity_.user, GSS_C_NT_USER_NAME);
  if (done) {
    done = import_name(made->service, service, GSS_C_NT_HOSTBASED_SERVICE);
  }
  if (done) {
    done = acquire(made->own, user.value, GSS_C_INITIATE, made->mechanism, ntlm_mechanism(),
                   {{"ntlmssp_password", identity_.password.c_str()}, no_cache, no_keytab});
  }
  if (done) return {made};
  return Refusal{.cause = "NTLM cannot be used; check that gss-ntlmssp is installed (" +
                          done.error().message + ")"};
}

}  // namespace rmproxy::gss
