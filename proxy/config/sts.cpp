#include "proxy/config/sts.h"

#include <fmt/core.h>

#include "policy/presets.h"
#include "proxy/channel/sts_client.h"
#include "proxy/config/message_security.h"
#include "proxy/config/third_parties.h"
#include "proxy/soap/namespaces.h"

namespace rmproxy::config {
namespace {

using policy::Generation;
using policy::Protection;

Result<Contract> contract_at(const Url& url, const policy::Description& description) {
  const policy::Wishes wishes{.reliable = false, .message_security = true};
  const std::vector<policy::Port>& ports = description.ports;
  const auto port = ports.size() == 1 ? ports.begin()
                                      : std::ranges::find(ports, url.text, &policy::Port::address);
  if (port == ports.end()) return Error{"it has no port whose address is url"};
  const Result<policy::Terms> terms = policy::choose(*port, wishes);
  if (!terms) return Error{fmt::format("{}: {}", port->label, terms.error().message)};
  const policy::Security& http = terms->security;
  const Protection& protection = terms->message.protection;
  if (protection.bootstrap || protection.token || http.http_basic || http.client_certificate ||
      http.windows != policy::WindowsLogin::none) {
    return Error{
        "the STS must take a UsernameToken or a certificate in the message, without "
        R"(SecureConversation (in WCF: establishSecurityContext="false"))"};
  }
  return Contract{description, *port, *terms, wishes};
}

Protection take_contract(const Contract& contract, Table& table) {
  const policy::Terms& terms = contract.terms;
  Protection protection = terms.message.protection;
  if (contract.port.soap)
    table.imply("soap", std::string(to_text(*contract.port.soap)), "its policy");
  for (const policy::Operation& operation : contract.port.operations) {
    if (!operation.input_action.ends_with("/RST/Issue")) continue;
    include(protection.coverage, coverage_of(operation, terms, contract.wishes).request);
    const bool is_old = operation.input_action.starts_with(soap::ns::trust2005);
    table.imply("trust", is_old ? "2005" : "1.3", "its policy");
  }
  if (terms.protection() == nullptr)
    return {.timestamp = terms.security.timestamp, .username = terms.security.username_token};
  table.imply("trust", protection.generation == Generation::v2005 ? "2005" : "1.3", "its policy");
  return protection;
}

Result<Protection> protection_of_sts(const EndpointDraft& draft, Table& table) {
  const std::string& name = draft.saml.security.policy;
  if (std::optional<policy::Preset> preset = policy::find_preset(name, {}, false)) {
    include(preset->protection.coverage, preset->operations);
    return preset->protection;
  }
  const Result<Fetched> fetched =
      fetch_description(name, {draft.settings.transport, draft.allow_imports});
  const Result<Contract> contract =
      fetched ? contract_at(*draft.saml.url, fetched->description) : fetched.error();
  if (!contract) return contract.error();
  return take_contract(*contract, table);
}

// The address is not taken from the target's policy, since our password goes there.
bool has_url_and_policy(Table& table, const policy::TokenUse& use) {
  const std::string hint = use.issuer.empty() ? "" : fmt::format(R"(; it names "{}")", use.issuer);
  const bool has_url = check_need(table, "url", true, "an STS for its IssuedToken" + hint);
  return check_need(table, "policy", true,
                    R"(a login at the STS: a preset such as "transport-username", or its WSDL)") &&
         has_url;
}

}  // namespace

void settle_sts(EndpointDraft& draft, Table& table, const policy::TokenUse& use) {
  SamlDraft& saml = draft.saml;
  if (!has_url_and_policy(table, use)) return;
  const Result<Protection> protection = protection_of_sts(draft, table);
  if (!protection) return table.refuse("policy", protection.error().message);

  const wss::Party& toward_target = draft.security.party;
  const Protection& target = toward_target.protection;
  table.imply("trust", target.generation == Generation::v2005 ? "2005" : "1.3",
              "the target's policy");
  table.imply("soap", "1.2", "default");
  table.imply("applies_to",
              draft.settings.to.empty() ? draft.settings.target->text : draft.settings.to,
              "target");
  wss::Party& party = saml.security.party;
  party.protection = *protection;
  party.protection.generation = *saml.trust;
  settle_initiator(saml.security, table, table);
  if (!protection->coverage.encrypted_parts.body)
    check_channel(draft, *saml.url, table, "url",
                  "our login and the token would travel in the clear");
  toward_target.tokens->sts_password = party.login.password;

  wss::TokenOrder order{use, *saml.trust, saml.applies_to};
  const Protection& carrier = target.token ? target : *target.bootstrap;
  if (use.key_size == 0) order.use.key_size = carrier.suite.key_size;
  if (carrier.binding == policy::Binding::transport) order.use.is_signed = false;  // TLS does that.
  if (use.proof == policy::TokenUse::Proof::certificate && toward_target.identity)
    order.holder = toward_target.identity->certificate();
  toward_target.tokens->sts = std::make_shared<channel::StsClient>(
      channel::Sts{saml.url, third_party_transport(draft, saml.ca, table), *saml.soap,
                   std::make_shared<const wss::Party>(party), std::move(order)},
      toward_target.tokens->kept);
}

}  // namespace rmproxy::config
