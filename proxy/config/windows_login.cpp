#include "proxy/config/windows_login.h"

#include <algorithm>

#include "proxy/config/message_security.h"

namespace rmproxy::config {
namespace {

bool logs_in_by_message(const EndpointDraft& draft) {
  return credentials_of(draft.security.party.protection).windows;
}

}  // namespace

void imply_windows_login(EndpointDraft& draft, Table& endpoint, const policy::Security& demanded) {
  if (!endpoint.has("username")) return;
  if (logs_in_by_message(draft) && demanded.windows == policy::WindowsLogin::none) return;
  if (endpoint.has("keytab")) endpoint.imply("login", "negotiate", "keytab");
  if (demanded.windows != policy::WindowsLogin::none) {
    endpoint.imply("login", demanded.windows == policy::WindowsLogin::ntlm ? "ntlm" : "negotiate",
                   "its policy");
  }
  if (endpoint.has("service_principal")) endpoint.imply("login", "negotiate", "service_principal");
  draft.login.follows_challenge = !endpoint.has("login") && !demanded.http_basic;
}

void check_windows_login(EndpointDraft& draft, Table& endpoint, const policy::Security& demanded) {
  security::Login& login = draft.login;
  if (login.scheme != security::Scheme::basic) login.follows_challenge = false;
  endpoint.require_with("keytab", "username");
  if (endpoint.has("keytab") && endpoint.has("password")) {
    endpoint.refuse("keytab", "cannot be used together with password");
  } else if (endpoint.has("keytab") && endpoint.has("username") &&
             ((login.scheme != security::Scheme::negotiate && !logs_in_by_message(draft)) ||
              login.credentials.user.find('\\') != std::string::npos)) {
    endpoint.refuse("keytab",
                    R"(is for Kerberos, so it needs login = "negotiate" and a username such as )"
                    "name@REALM");
  }
  if (endpoint.has("service_principal") && !login.is_windows() && !logs_in_by_message(draft)) {
    endpoint.refuse("service_principal", R"(needs username, and login = "negotiate" or "ntlm")");
  }
  if (login.demands_proof && (login.scheme != security::Scheme::negotiate ||
                              login.credentials.user.find('\\') != std::string::npos)) {
    endpoint.refuse("require_mutual",
                    R"(needs login = "negotiate" and a username such as name@REALM)");
  }
  if (demanded.windows != policy::WindowsLogin::none && !endpoint.has("username")) {
    endpoint.warn("username",
                  "the WSDL demands a Windows login, which callers can give only for plain calls; "
                  "set username, and password or keytab");
  }
}

void check_principal(const EndpointDraft& draft, Table& caller, const Options& options) {
  if (!caller.has("principal")) return;
  const std::string principal = caller.text_of("principal");
  if (caller.has("password") || caller.has("subject") || draft.caller_security.is_given) {
    caller.refuse("principal", "cannot be used together with password, subject or caller_security");
  } else if (options.core.keytab.empty()) {
    caller.refuse("principal", "needs [server] keytab, with the key of HTTP/ and our host name");
  } else if (principal.find('@') == std::string::npos) {
    caller.refuse("principal", "needs its realm, as in alice@EXAMPLE.COM");
  } else if (std::ranges::count(draft.gate.accounts, principal,
                                [](const auto& entry) { return entry.second.principal; }) > 1) {
    caller.refuse("principal", "is also another caller's");
  }
}

}  // namespace rmproxy::config
