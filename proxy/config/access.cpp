#include "proxy/config/access.h"

#include <fmt/format.h>

#include <algorithm>

#include "proxy/config/contract.h"
#include "proxy/config/message_security.h"
#include "proxy/config/oauth2.h"
#include "proxy/config/safeguards.h"
#include "proxy/config/windows_login.h"

namespace rmproxy::config {
namespace {

using security::Scheme;

void imply_login(Table& endpoint, const policy::Security& demanded, const std::string& wsdl) {
  if (endpoint.has("username")) {
    if (demanded.username_token != policy::UsernameToken::none) {
      const bool is_digest = demanded.username_token == policy::UsernameToken::digest;
      endpoint.imply("login", is_digest ? "username-digest" : "username-token", wsdl);
    }
    endpoint.imply("login", "basic", demanded.http_basic ? wsdl : "username");
  } else if (endpoint.has("bearer_token")) {
    endpoint.imply("login", "bearer", "bearer_token");
  }
  // A transport binding that does not ask for a Timestamp forbids one.
  if (demanded.https) endpoint.imply("timestamp", demanded.timestamp ? "true" : "false", wsdl);
}

// Message security writes the whole Security header, so the login is left with HTTP.
void leave_envelope_to_policy(EndpointDraft& draft, Table& endpoint,
                              const policy::Security& demanded) {
  security::Login& login = draft.login;
  if (endpoint.has("username") && demanded.http_basic)
    endpoint.imply("login", "basic", "its policy");
  if (endpoint.has("bearer_token")) endpoint.imply("login", "bearer", "bearer_token");
  const Credentials shown = credentials_of(draft.settings.security->protection);
  const bool has_token = shown.username != policy::UsernameToken::none;
  if (login.scheme && is_token(*login.scheme)) {
    if (!has_token) {
      endpoint.refuse("login",
                      "the security policy has no UsernameToken; leave this out, or give "
                      "a policy that has one");
    }
    login.scheme.reset();
  } else if (endpoint.has("username") && !has_token && !shown.windows && !login.scheme) {
    endpoint.warn("username", R"(is not sent, as the security policy has no UsernameToken; for )"
                              R"(HTTP Basic, set login = "basic")");
  }
  if (endpoint.has("timestamp"))
    endpoint.warn("timestamp", "is ignored: the security policy decides");
  login.timestamp = false;
}

Credentials asked_of_callers(const EndpointDraft& draft) {
  const wss::Party* party = draft.settings.caller_security.get();
  return party == nullptr ? Credentials{} : credentials_of(party->protection);
}

bool adds_authorization(const security::Login& login) {
  return std::ranges::any_of(login.added_headers, [](const security::AddedHeader& header) {
    return security::is_same_header(header.name, "Authorization");
  });
}

void check_login(const EndpointDraft& draft, Table& endpoint) {
  const bool is_bearer = draft.login.scheme == Scheme::bearer;
  if (!endpoint.has("keytab")) endpoint.require_with("username", "password");
  endpoint.require_with("password", "username");
  if (draft.login.scheme == Scheme::oauth2) {
    check_oauth2_login(draft, endpoint);
  } else {
    endpoint.require_with("login", is_bearer ? "bearer_token" : "username");
  }
  if (endpoint.has("username") && endpoint.has("bearer_token")) {
    endpoint.refuse("bearer_token", "cannot be used together with username");
  }
  if (draft.login.scheme == Scheme::basic &&
      draft.login.credentials.user.find(':') != std::string::npos) {
    endpoint.refuse("username", "cannot hold a colon in HTTP Basic");
  }
  if ((draft.login.tokens || !draft.login.authorization().empty() || draft.login.is_windows()) &&
      adds_authorization(draft.login)) {
    endpoint.refuse("add_headers", "Authorization is also set by login; give only one of them");
  }
}

void read_caller(EndpointDraft& draft, const std::string& title, const Node& node,
                 const std::filesystem::path& folder, const Options& options, Findings& findings,
                 std::vector<core::ShownSetting>& shown) {
  security::Account& account = draft.gate.accounts[node.key];
  account.name = node.key;
  Table table(title, caller_schema(account, folder), node, findings);
  if (node.kind == Node::Kind::table && !table.has("password") && !table.has("subject") &&
      !table.has("jwt_subject") && !table.has("principal")) {
    table.refuse(
        "password",
        "is missing; a caller needs a password, a subject or both, a principal or a jwt_subject");
  }
  check_jwt_caller(draft.gate, account, table);
  check_principal(draft, table, options);
  const Credentials asked = asked_of_callers(draft);
  if (asked.username != policy::UsernameToken::none && table.has("subject") &&
      !table.has("password")) {
    table.refuse("password", "is missing, and the policy of caller_security has a UsernameToken");
  }
  if (table.has("subject") && !asked.initiator_certificate && options.tls.client_ca_file.empty() &&
      options.core.forwarding.certificate_header.empty()) {
    table.refuse("subject",
                 "needs [server] client_ca, or certificate_header behind a balancer, or a "
                 "caller_security in which callers sign");
  }
  table.show("caller." + node.key + ".", shown);
}

void settle_schemes(security::Gate& gate, Table& endpoint, const Options& options,
                    policy::UsernameToken token) {
  if (std::ranges::all_of(gate.accounts,
                          [](const auto& entry) { return entry.second.password.empty(); })) {
    if (endpoint.has("authenticate")) {
      endpoint.refuse("authenticate", fmt::format("needs a [{}.caller.NAME] that has a password",
                                                  endpoint.title()));
    }
    return;
  }
  if (token != policy::UsernameToken::none) {
    const bool is_digest = token == policy::UsernameToken::digest;
    endpoint.imply("authenticate", is_digest ? "username-digest" : "username-token",
                   "caller_security");
    if (!gate.takes(is_digest ? Scheme::token_digest : Scheme::token_text)) {
      endpoint.refuse("authenticate", "lacks the UsernameToken of caller_security; leave it out");
    }
    if (!gate.takes(Scheme::basic)) return;  // The token is encrypted, by the policy or by TLS.
  }
  if (gate.schemes.empty())
    gate.schemes = {Scheme::basic, Scheme::token_text, Scheme::token_digest};
  const Result<Url> url = Url::parse(options.core.public_url);
  if (url && !url->tls && !url->is_loopback()) {
    endpoint.warn("caller", "passwords will travel in the clear; set [server] certificate and key");
  }
}

}  // namespace

void settle_proxy_login(EndpointDraft& draft, Table& endpoint) {
  endpoint.require_with("proxy_username", "proxy");
  endpoint.require_with("proxy_username", "proxy_password");
  endpoint.require_with("proxy_password", "proxy_username");
  if (endpoint.has("proxy_username")) {
    draft.transport.proxy_authorization = security::write_basic(draft.proxy_login);
  }
}

security::Login early_login(const EndpointDraft& draft, const Url& url) {
  const Url* target = draft.settings.target.get();
  if (target != nullptr && !have_same_origin(url, *target)) return {};
  if (!may_carry_credentials(draft, url)) return {};
  security::Login login = draft.login;
  if (!login.scheme && !(login.keytab.empty() && login.service_principal.empty()))
    login.scheme = Scheme::negotiate;
  login.follows_challenge = !login.scheme && !login.credentials.user.empty();
  // The WSDL may yet ask for a digest, which would keep the password off an open network.
  if (!login.scheme && !login.credentials.user.empty() && !draft.security.is_given &&
      (url.tls || url.is_loopback() || draft.allow_cleartext)) {
    login.scheme = Scheme::basic;
  }
  if (!login.scheme && !login.bearer_token.empty()) login.scheme = Scheme::bearer;
  return login;
}

FetchLogin wsdl_login(const EndpointDraft& draft, const std::string& location) {
  const Result<Url> url = Url::parse(location);
  if (!url) return {};
  const security::Login login = early_login(draft, *url);
  FetchLogin shown{.origin = std::make_shared<const Url>(*url),
                   .authorization = login.authorization(),
                   .tokens = login.tokens};
  if (login.may_be_windows()) shown.windows = std::make_shared<const security::Login>(login);
  for (const auto& header : login.added_headers)
    shown.headers.push_back({header.name, header.value});
  if (draft.login.has_credentials() && !may_carry_credentials(draft, *url)) {
    shown.advice =
        "; our credentials were not sent over plain HTTP: use https, or set allow_cleartext = true";
  }
  return shown;
}

void settle_login(EndpointDraft& draft, Table& endpoint, const policy::Security& demanded) {
  const security::Login& login = draft.login;
  imply_windows_login(draft, endpoint, demanded);
  if (draft.settings.security) {
    leave_envelope_to_policy(draft, endpoint, demanded);
  } else {
    imply_login(
        endpoint, demanded,
        draft.security.policy.empty() ? "WSDL " + endpoint.text_of("wsdl") : "security.policy");
  }
  const bool sends_token = login.scheme && is_token(*login.scheme);
  if (sends_token) endpoint.imply("timestamp", "true", "login");
  check_login(draft, endpoint);
  check_windows_login(draft, endpoint, demanded);
  check_cleartext(draft, endpoint, demanded);
  if (demanded.username_token != policy::UsernameToken::none && !sends_token &&
      sends_reliably(draft.settings)) {
    endpoint.warn("username",
                  "the WSDL demands a UsernameToken, and the messages that open and end a sequence "
                  "will have none; set username and password");
  }
  if (!login.does_nothing() || !login.secrets().empty()) {
    draft.settings.login = std::make_shared<const security::Login>(login);
  }
}

std::vector<core::ShownSetting> settle_gate(EndpointDraft& draft, Table& endpoint, const Node& node,
                                            const std::filesystem::path& folder,
                                            const Options& options, Findings& findings) {
  security::Gate& gate = draft.gate;
  std::vector<core::ShownSetting> shown;
  for (const Node& caller : node["caller"].children) {
    read_caller(draft, endpoint.title() + ".caller." + caller.key, caller, folder, options,
                findings, shown);
  }
  if (draft.caller_security.is_given && endpoint.has("require_timestamp")) {
    endpoint.refuse("require_timestamp",
                    "cannot be used with caller_security, whose policy decides");
    return shown;
  }
  const bool has_callers = std::ranges::count(node.children, "caller", &Node::key) != 0;
  for (const std::string_view key : {"caller", "require_timestamp", "public_wsdl"}) {
    if (key == "caller" ? has_callers && gate.accounts.empty()
                        : endpoint.has(key) && !gate.has_callers()) {
      endpoint.refuse(key, fmt::format("needs a table for each caller, as in [{}.caller.alice]",
                                       endpoint.title()));
    }
  }
  const policy::UsernameToken token = asked_of_callers(draft).username;
  if (token != policy::UsernameToken::none && !has_callers) {
    endpoint.refuse(
        "caller",
        fmt::format("is missing, and the policy of caller_security has a UsernameToken; give "
                    "each caller a password, as in [{}.caller.alice]",
                    endpoint.title()));
  }
  settle_schemes(gate, endpoint, options, token);
  if (has_callers || gate.jwt || !gate.allow_from.empty() || !gate.replies_from.empty()) {
    draft.settings.gate = std::make_shared<const security::Gate>(gate);
  }
  return shown;
}

policy::Security security_for_callers(const core::EndpointSettings& endpoint,
                                      policy::Security demanded) {
  demanded.windows = {};
  if (const security::Login* login = endpoint.login.get()) {
    if (login->scheme || adds_authorization(*login)) demanded.http_basic = false;
    if (login->scheme && is_token(*login->scheme)) demanded.username_token = {};
    if (login->timestamp) demanded.timestamp = false;
  }
  if (endpoint.security) {
    demanded.username_token = {};
    demanded.timestamp = false;
  }
  const security::Gate* gate = endpoint.gate.get();
  if (gate == nullptr) return demanded;
  demanded.timestamp = demanded.timestamp || gate->require_timestamp;
  if (gate->schemes.empty()) return demanded;
  const Scheme first = gate->schemes.front();
  if (first == Scheme::basic) demanded.http_basic = true;
  if (first == Scheme::token_text) demanded.username_token = policy::UsernameToken::text;
  if (first == Scheme::token_digest) demanded.username_token = policy::UsernameToken::digest;
  return demanded;
}

}  // namespace rmproxy::config
