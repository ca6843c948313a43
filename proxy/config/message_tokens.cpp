#include "proxy/config/message_tokens.h"

#include <fmt/core.h>

#include "proxy/config/files.h"
#include "proxy/config/message_security.h"
#include "proxy/config/sts.h"
#include "proxy/config/third_parties.h"
#include "proxy/negotiate/message_account.h"
#include "proxy/net/clock.h"
#include "proxy/wss/token.h"

namespace rmproxy::config {
namespace {

using TokenKind = policy::TokenUse::Kind;

// Whoever writes a WSDL must not get a ticket of ours for some other host's service.
std::string service_class_of(const std::string& principal, const std::string& host) {
  const std::size_t slash = principal.find('/');
  const bool is_at_host =
      slash != std::string::npos && equal_ignoring_case(principal.substr(slash + 1), host);
  return is_at_host ? principal.substr(0, slash) : "";
}

void settle_account(const EndpointDraft& draft, Table& endpoint, const policy::TokenUse& use,
                    const std::string& principal, wss::TokenSupply& supply) {
  const security::Login& login = draft.login;
  const std::string& host = draft.settings.target->host;
  if (!check_need(endpoint, "username", true,
                  "it, with password or keytab, for its " + name_of(use)))
    return;
  const bool is_kerberos = use.kind == TokenKind::kerberos;
  if (is_kerberos && login.credentials.user.find('\\') != std::string::npos)
    endpoint.refuse("username", "must be such as name@REALM, since a KerberosToken cannot be NTLM");
  const std::string service_class = service_class_of(principal, host);
  if (!principal.empty() && service_class.empty() && login.service_principal.empty()) {
    endpoint.warn("service_principal",
                  fmt::format(R"(is missing, so host/{} is asked for; the WSDL names "{}", which )"
                              "you may set if it is the target's",
                              host, principal));
  }
  supply.account = negotiate::message_account(
      {login.credentials.user, login.credentials.password, login.keytab, login.service_principal,
       service_class.empty() ? "host" : service_class},
      host, is_kerberos ? gss::Mechanism::kerberos : gss::Mechanism::spnego);
}

void settle_assertions(const EndpointDraft& draft, Table& table, wss::TokenSupply& supply) {
  const SamlDraft& saml = draft.saml;
  supply.takes_callers_assertions = saml.takes_callers;
  const policy::Protection& protection = draft.security.party.protection;
  if (saml.takes_callers && draft.caller_security.is_given) {
    table.refuse("caller_assertions", "cannot be used with caller_security, which takes none");
  } else if (saml.takes_callers && !protection.token) {
    table.refuse("caller_assertions",
                 "cannot be used, as only the proxy's own request for a context has the SamlToken");
  }
  if (!table.has("assertion")) {
    if (!saml.takes_callers) {
      table.refuse("assertion",
                   "is missing; the security policy needs a file with a SAML assertion, or "
                   "caller_assertions = true");
    } else if (sends_reliably(draft.settings)) {
      table.refuse(
          "assertion",
          "is missing; the messages that open and end a sequence need one, and have no caller");
    }
    return;
  }
  const Result<std::string> file = read_file(saml.assertion);
  Result<wss::Token> token = file ? wss::assertion_in_file(*file) : file.error();
  if (!token) return table.refuse("assertion", token.error().message);
  if (token->expires_at <= net::calendar_time()) {
    table.warn("assertion", fmt::format("it expired at {}; replace it and reload",
                                        security::format_date_time(token->expires_at)));
  }
  supply.assertion = std::make_shared<const wss::Token>(std::move(*token));
}

}  // namespace

void settle_tokens(EndpointDraft& draft, const TokenTables& tables, const std::string& principal) {
  const wss::Party& party = draft.security.party;
  const policy::TokenUse* use = token_in(party.protection);
  const auto is = [&](TokenKind kind) { return use != nullptr && use->kind == kind; };
  if (draft.saml.has_sts && !is(TokenKind::issued))
    tables.endpoint.refuse("sts", "is for a security policy with an IssuedToken");
  for (const char* key : {"assertion", "caller_assertions"}) {
    if (tables.security.has(key) && !is(TokenKind::saml))
      tables.security.refuse(key, "is for a security policy with a SamlToken");
  }
  if (use == nullptr || !party.tokens) return;
  if (use->is_windows()) settle_account(draft, tables.endpoint, *use, principal, *party.tokens);
  if (is(TokenKind::saml)) settle_assertions(draft, tables.security, *party.tokens);
  if (!is(TokenKind::issued)) return;
  settle_sts(draft, tables.sts, *use);
  if (use->proof == policy::TokenUse::Proof::none && !use->is_encrypted && draft.encrypts_token) {
    check_channel(draft, *draft.settings.target, tables.endpoint, "target",
                  "our bearer token would travel in the clear");
  }
}

}  // namespace rmproxy::config
