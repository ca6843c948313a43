// The KDC is asked here rather than through SPNEGO, which hides the reason for a refusal.
#include "proxy/gss/tickets.h"

#include <fmt/core.h>

namespace rmproxy::gss {
namespace {

std::string meaning_of(krb5_error_code code, const Identity& identity, const std::string& service) {
  switch (code) {
    case KRB5KDC_ERR_PREAUTH_FAILED:
    case KRB5KRB_AP_ERR_BAD_INTEGRITY:
      return identity.keytab.empty() ? "the password is wrong; correct it and reload"
                                     : "the keytab's key is wrong; export it anew and reload";
    case KRB5KDC_ERR_KEY_EXP:
      return "the password has expired; set a new one and reload";
    case KRB5KDC_ERR_CLIENT_REVOKED:
    case KRB5KDC_ERR_NAME_EXP:
      return "the account is locked, disabled or expired; ask the realm's administrator";
    case KRB5KDC_ERR_C_PRINCIPAL_UNKNOWN:
      return "it is an unknown principal; check username and its realm";
    case KRB5KDC_ERR_S_PRINCIPAL_UNKNOWN:
      return fmt::format(
          R"(the service {} is an unknown principal; set service_principal, or for NTLM write )"
          R"(username as DOMAIN\name)",
          service);
    case KRB5KRB_AP_ERR_SKEW:
    case KRB5_KDCREP_SKEW:
    case KRB5KRB_AP_ERR_TKT_NYV:
    case KRB5KDC_ERR_NEVER_VALID:
      return "our clock or the KDC's is off; set them right";
    case KRB5KRB_AP_ERR_TKT_EXPIRED:
      return "the ticket has expired already; check the clocks and the realm's ticket lifetime";
    case KRB5_KDC_UNREACH:
      return "no KDC answers; check the network and krb5.conf";
    default:
      return "check username, keytab and krb5.conf";
  }
}

Refusal::Kind kind_of(krb5_error_code code) {
  switch (code) {
    case KRB5KDC_ERR_PREAUTH_FAILED:
    case KRB5KRB_AP_ERR_BAD_INTEGRITY:
      return Refusal::Kind::password;
    case KRB5_CONFIG_NODEFREALM:
    case KRB5_REALM_UNKNOWN:
    case KRB5_REALM_CANT_RESOLVE:
      return Refusal::Kind::no_realm;
    default:
      return Refusal::Kind::other;
  }
}

}  // namespace

Tickets::~Tickets() {
  if (context_ == nullptr) return;
  if (cache_ != nullptr) krb5_cc_destroy(context_, cache_);
  krb5_free_principal(context_, user_);
  krb5_free_principal(context_, service_);
  krb5_free_context(context_);
}

Result<std::monostate, Refusal> Tickets::obtain(const Identity& identity, const std::string& host) {
  krb5_error_code code = krb5_init_context(&context_);
  if (code == 0) code = krb5_parse_name(context_, identity.user.c_str(), &user_);
  if (code == 0) code = name_service(identity, host);
  if (code == 0) code = krb5_cc_new_unique(context_, "MEMORY", nullptr, &cache_);
  if (code == 0) code = log_in(identity);
  if (code == 0) code = get_service_ticket();
  if (code != 0) return refusal(code, identity);
  cache_name_ = std::string("MEMORY:") + krb5_cc_get_name(context_, cache_);
  return {};
}

// The host is taken as it is written, since DNS could name another service.
krb5_error_code Tickets::name_service(const Identity& identity, const std::string& host) {
  service_name_ = identity.service_at(host);
  if (service_name_.find('@') == std::string::npos) {
    char** realms = nullptr;
    if (const krb5_error_code code = krb5_get_host_realm(context_, host.c_str(), &realms))
      return code;
    const std::string mapped = realms[0] == nullptr ? "" : realms[0];
    krb5_free_host_realm(context_, realms);
    service_name_ += '@';
    service_name_ += mapped.empty() ? std::string(user_->realm.data, user_->realm.length) : mapped;
  }
  return krb5_parse_name(context_, service_name_.c_str(), &service_);
}

krb5_error_code Tickets::log_in(const Identity& identity) {
  krb5_get_init_creds_opt* options = nullptr;
  krb5_error_code code = krb5_get_init_creds_opt_alloc(context_, &options);
  if (code == 0) code = krb5_get_init_creds_opt_set_out_ccache(context_, options, cache_);
  // Active Directory answers with its own spelling of a name.
  if (code == 0) krb5_get_init_creds_opt_set_canonicalize(options, 1);
  krb5_creds ticket{};
  if (code == 0 && identity.keytab.empty()) {
    code = krb5_get_init_creds_password(context_, &ticket, user_, identity.password.c_str(),
                                        nullptr, nullptr, 0, nullptr, options);
  } else if (code == 0) {
    krb5_keytab keytab = nullptr;
    code = krb5_kt_resolve(context_, ("FILE:" + identity.keytab).c_str(), &keytab);
    if (code == 0) {
      code = krb5_get_init_creds_keytab(context_, &ticket, user_, keytab, 0, nullptr, options);
      krb5_kt_close(context_, keytab);
    }
  }
  krb5_free_cred_contents(context_, &ticket);
  krb5_get_init_creds_opt_free(context_, options);
  return code;
}

krb5_error_code Tickets::get_service_ticket() {
  krb5_creds wanted{};
  wanted.server = service_;
  krb5_creds* ticket = nullptr;
  krb5_timestamp now = 0;  // By the KDC's clock.
  krb5_error_code code = krb5_cc_get_principal(context_, cache_, &wanted.client);
  if (code == 0) code = krb5_get_credentials(context_, 0, cache_, &wanted, &ticket);
  if (code == 0) code = krb5_timeofday(context_, &now);
  if (code == 0) {
    // Unsigned, as Kerberos reads its times after 2038.
    const auto left = static_cast<std::int32_t>(static_cast<std::uint32_t>(ticket->times.endtime) -
                                                static_cast<std::uint32_t>(now));
    due_ = std::chrono::system_clock::now() + std::chrono::seconds(left - 1) * 3 / 4;
    if (left <= 0) code = KRB5KRB_AP_ERR_TKT_EXPIRED;
  }
  krb5_free_creds(context_, ticket);
  krb5_free_principal(context_, wanted.client);
  return code;
}

Refusal Tickets::refusal(krb5_error_code code, const Identity& identity) const {
  const char* words = krb5_get_error_message(context_, code);
  Refusal made{kind_of(code),
               fmt::format("{} (Kerberos: {})", meaning_of(code, identity, service_name_), words)};
  krb5_free_error_message(context_, words);
  return made;
}

}  // namespace rmproxy::gss
