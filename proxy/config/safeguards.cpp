#include "proxy/config/safeguards.h"

#include <fmt/core.h>

#include "proxy/config/fetch.h"
#include "proxy/config/message_security.h"

namespace rmproxy::config {
namespace {

bool has_own_token(const wss::Party& party) {
  return party.tokens && (party.tokens->sts || party.tokens->assertion);
}

bool holds_credentials(const core::EndpointSettings& endpoint) {
  return (endpoint.login && endpoint.login->has_credentials()) ||
         (endpoint.security &&
          (endpoint.security->identity || has_own_token(*endpoint.security))) ||
         (endpoint.transport && !endpoint.transport->certificate_file.empty());
}

bool is_open_by_oversight(const core::EndpointSettings& endpoint) {
  const security::Gate* gate = endpoint.gate.get();
  if (endpoint.caller_security &&
      credentials_of(endpoint.caller_security->protection).name_initiator()) {
    return false;
  }
  return !endpoint.path.empty() && !endpoint.allows_anonymous &&
         (gate == nullptr || (!gate->has_callers() && gate->allow_from.empty()));
}

// The endpoint whose credentials go with what is posted to `entrance`; null if there is none.
const core::EndpointSettings* lender_behind(const core::EndpointSettings& entrance,
                                            const Node& nodes, const core::Settings& settings) {
  if (!entrance.publishes) return holds_credentials(entrance) ? &entrance : nullptr;
  for (const auto& other : settings.endpoints) {
    const bool is_fed = !nodes[other->name]["subscribe"].key.empty() &&
                        (entrance.deliver_to.empty() || entrance.deliver_to == other->name);
    if (is_fed && holds_credentials(*other) && !other->allows_anonymous) return other.get();
  }
  return nullptr;
}

}  // namespace

bool may_carry_credentials(const EndpointDraft& draft, const Url& url) {
  const Url* proxy = draft.transport.proxy.get();
  const bool stays_here = url.is_loopback() && (proxy == nullptr || proxy->is_loopback());
  return url.tls || stays_here || draft.allow_cleartext ||
         (draft.written_target && have_same_origin(url, *draft.written_target));
}

void check_cleartext(const EndpointDraft& draft, Table& endpoint,
                     const policy::Security& demanded) {
  const Url* target = draft.settings.target.get();
  if (target == nullptr || target->tls) return;
  security::Login exposed = draft.login;
  if (draft.encrypts_token && exposed.scheme != security::Scheme::basic && !demanded.http_basic &&
      !exposed.is_windows()) {
    exposed.credentials = {};
    if (exposed.secrets().empty()) return;
  }
  const bool has_own = exposed.has_credentials();
  if (may_carry_credentials(draft, *target)) {
    if (has_own && !target->is_loopback() && !draft.allow_cleartext &&
        draft.login.scheme != security::Scheme::token_digest) {
      endpoint.warn("target",
                    "is not an https address, so our credentials will travel in the clear");
    }
    return;
  }
  const std::string finding = fmt::format(
      "the WSDL's address {} is plain HTTP, so {} would travel in the clear; give an https "
      "target, or if plain HTTP is meant, write that target yourself or set allow_cleartext = true",
      target->text, has_own ? "our credentials" : "any credentials that callers send");
  const Result<Url> source = Url::parse(draft.wsdl);
  if (has_own || (source && source->tls) || demanded.http_basic ||
      demanded.username_token != policy::UsernameToken::none) {
    endpoint.refuse("target", finding);
  } else {
    endpoint.warn("target", finding);
  }
}

void check_strangers(const Node& nodes, const core::Settings& settings, Findings& findings) {
  for (const auto& entrance : settings.endpoints) {
    if (!is_open_by_oversight(*entrance)) continue;
    const core::EndpointSettings* lender = lender_behind(*entrance, nodes, settings);
    if (lender == nullptr) continue;
    const std::string& origin = nodes[entrance->name].origin;
    findings.errors.push_back(fmt::format(
        "{}{}[endpoint.{}]: [server] listen is not loopback, so anybody who reaches it could act "
        "with {}; name its callers, set allow_from, or if that is meant set allow_anonymous = true",
        origin, origin.empty() ? "" : ": ", entrance->name,
        lender == entrance.get()
            ? "its credentials"
            : fmt::format("the credentials of its subscriber [endpoint.{}]", lender->name)));
  }
}

}  // namespace rmproxy::config
