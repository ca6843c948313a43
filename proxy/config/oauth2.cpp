#include "proxy/config/oauth2.h"

#include <fmt/format.h>

#include "proxy/config/third_parties.h"
#include "proxy/security/jwt_verifier.h"
#include "proxy/security/token_source.h"

namespace rmproxy::config {
namespace {

bool has_all(Table& table, std::initializer_list<std::string_view> keys) {
  bool is_whole = true;
  for (const std::string_view key : keys) {
    if (table.has(key) && (key == "client_secret" || !table.text_of(key).empty())) continue;
    table.refuse(key, fmt::format("is missing; this table needs {}", fmt::join(keys, ", ")));
    is_whole = false;
  }
  return is_whole;
}

}  // namespace

void settle_oauth2(EndpointDraft& draft, Table& endpoint, Table& oauth2) {
  endpoint.imply("login", "oauth2", "oauth2");
  if (draft.login.scheme != security::Scheme::oauth2)
    return endpoint.refuse("login", R"(must be "oauth2" if there is a table oauth2)");
  if (endpoint.has("bearer_token"))
    return endpoint.refuse("bearer_token", "cannot be used together with oauth2");
  security::OAuth2Client& client = draft.oauth2.client;
  if (!has_all(oauth2, {"token_url", "client_id", "client_secret"}) || !client.token_url) return;
  check_channel(draft, *client.token_url, oauth2, "token_url",
                "client_secret would travel in the clear");
  client.transport = third_party_transport(draft, draft.oauth2.ca, oauth2);
  draft.login.tokens = std::make_shared<security::TokenSource>(client);
}

void settle_jwt(EndpointDraft& draft, Table& endpoint, Table& jwt) {
  if (draft.caller_security.is_given)
    return endpoint.refuse("jwt", "cannot be used with caller_security, whose policy decides");
  if (!has_all(jwt, {"issuer", "audience"})) return;
  security::JwtIssuer issuer{.name = draft.jwt.issuer,
                             .audience = draft.jwt.audience,
                             .keys_url = draft.jwt.keys_url,
                             .transport = third_party_transport(draft, draft.jwt.ca, jwt),
                             .clock_tolerance = draft.gate.clock_tolerance};
  if (!issuer.keys_url) {
    Result<Url> url = Url::parse(issuer.name.substr(0, issuer.name.find_last_not_of('/') + 1) +
                                 "/.well-known/openid-configuration");
    if (!url) return jwt.refuse("jwks_url", "is missing, and issuer is no URL to find it at");
    issuer.discovery_url = std::make_shared<const Url>(std::move(*url));
  }
  check_channel(draft, issuer.keys_url ? *issuer.keys_url : *issuer.discovery_url, jwt,
                issuer.keys_url ? "jwks_url" : "issuer", "anybody on the way could swap the keys");
  draft.gate.jwt = std::make_shared<security::JwtVerifier>(std::move(issuer));
}

void check_oauth2_login(const EndpointDraft& draft, Table& endpoint) {
  if (!draft.login.tokens) {
    endpoint.refuse(
        "login",
        fmt::format("needs a table [{}.oauth2] with token_url, client_id and client_secret",
                    endpoint.title()));
  } else if (endpoint.has("username") && !draft.settings.security) {
    endpoint.refuse("username", "goes with oauth2 only as the UsernameToken of a security policy");
  }
}

void check_jwt_caller(const security::Gate& gate, const security::Account& account, Table& caller) {
  if (gate.jwt && account.name.starts_with(security::jwt_prefix))
    caller.refuse("name", R"(cannot start with "jwt:", as the subjects of tokens do)");
  if (!caller.has("jwt_subject")) return;
  const auto has_same = [&](const auto& entry) {
    return entry.second.jwt_subject == account.jwt_subject;
  };
  if (!gate.jwt) {
    caller.refuse("jwt_subject", "needs the endpoint's table jwt, with issuer and audience");
  } else if (account.jwt_subject.empty() || std::ranges::count_if(gate.accounts, has_same) > 1) {
    caller.refuse("jwt_subject", "is empty or another caller's; give each caller its own");
  }
}

}  // namespace rmproxy::config
