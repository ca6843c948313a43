#include "proxy/config/message_security.h"

#include <fmt/core.h>

#include <algorithm>

#include "policy/presets.h"
#include "proxy/config/key_files.h"

namespace rmproxy::config {
namespace {

using policy::Binding;
using policy::Protection;

void take_coverage(wss::Party& party, const Contract& contract) {
  wss::OperationCoverage& any = party.other_operations;
  any = {party.protection.coverage, party.protection.coverage};
  for (const policy::Operation& operation : contract.port.operations) {
    const policy::ExchangeCoverage own = coverage_of(operation, contract.terms, contract.wishes);
    const auto add_to = [&](wss::OperationCoverage& sum) {
      include(sum.request, own.request);
      include(sum.response, own.response);
    };
    add_to(any);
    for (const std::string& action : {operation.input_action, operation.soap_action}) {
      if (!action.empty()) add_to(party.operations[action]);
    }
  }
}

// Of several ports, the one that the endpoint uses, else the first with message security.
Result<Contract> choose_port(const policy::Description& description, const EndpointDraft& draft,
                             Table& table) {
  const policy::Wishes wishes{.rm_version = draft.settings.policy.version,
                              .ignored = draft.ignore_assertions,
                              .message_security = true};
  const auto rank = [&](const policy::Port& port) {
    const Result<policy::Terms> terms = policy::choose(port, wishes);
    return std::tuple(port.label != draft.wsdl_port, !terms || terms->protection() == nullptr,
                      static_cast<bool>(terms));
  };
  const auto port = std::ranges::min_element(description.ports, {}, rank);
  if (port == description.ports.end()) return Error{"it has no binding and no policy"};
  const Result<policy::Terms> terms = policy::choose(*port, wishes);
  if (!terms) return Error{fmt::format("{}: {}", port->label, terms.error().message)};
  if (description.ports.size() > 1) {
    if (port->label == "policy") {
      return Error{"it has several policies; give a file with one, or a WSDL that attaches them"};
    }
    table.warn("policy", fmt::format("it has several ports, of which {} is used", port->label));
  }
  return Contract{description, *port, *terms, wishes};
}

policy::Terms take_preset(SecurityDraft& side, const policy::Preset& preset) {
  const Protection& protection = side.party.protection = preset.protection;
  side.party.other_operations = {preset.operations, preset.operations};
  const bool is_old = protection.generation == policy::Generation::v2005;
  policy::Terms terms{.rm_version = is_old ? RmVersion::v1_0 : RmVersion::v1_1};
  if (!needs_keys(protection)) {
    terms.security = {.https = true, .username_token = protection.username, .timestamp = true};
  }
  return terms;
}

void set_signature(Protection& protection, policy::Hash hash) {
  protection.suite.signature = hash;
  if (!protection.bootstrap) return;
  Protection bootstrap = *protection.bootstrap;
  bootstrap.suite.signature = hash;
  protection.bootstrap = std::make_shared<const Protection>(std::move(bootstrap));
}

void settle_signature(SecurityDraft& side, Table& table) {
  if (side.signature) set_signature(side.party.protection, *side.signature);
  const bool is_sha1 = side.party.protection.suite.signature == policy::Hash::sha1;
  table.imply("signature", is_sha1 ? "sha1" : "sha256", "its policy");
}

void settle_conversation(const SecurityDraft& side, Table& table) {
  if (table.has("conversation") && std::ranges::count(policy::preset_names, side.policy) == 0) {
    table.refuse("conversation", "is for a preset; a policy says this itself");
  }
  table.imply("conversation", side.party.protection.bootstrap ? "true" : "false", "its policy");
}

void settle_identity(SecurityDraft& side, Table& table, bool is_needed) {
  if (check_need(table, "certificate", is_needed,
                 "a certificate of ours, and its key unless it is a PKCS #12 file")) {
    side.party.identity = read_identity(side, table);
  }
}

// A duplex target posts all of its answers, so those about contexts come by the same way.
std::string duplex_address(const core::Policy& policy) {
  for (const core::ReturnAddress* each : {&policy.reply_address, &policy.acknowledgement_address}) {
    if (each->kind == core::ReturnAddress::Kind::callback) return each->url;
  }
  return {};
}

void settle_target_party(EndpointDraft& draft, Table& endpoint, Table& table, bool is_duplex) {
  wss::Party& party = draft.security.party;
  party.login = draft.login.credentials;
  settle_initiator(draft.security, table, endpoint);
  settle_conversation(draft.security, table);
  if (is_duplex && party.protection.bootstrap)
    party.answers_at = duplex_address(draft.settings.policy);
  draft.encrypts_token = !relies_on_tls(party.protection);
  if (!draft.encrypts_token && !draft.settings.target->tls && !draft.allow_cleartext) {
    endpoint.refuse("target",
                    "is not an https address, and the security policy relies on TLS; if a tunnel "
                    "provides that, set allow_cleartext = true");
  }
  if (token_in(party.protection) != nullptr) party.tokens = std::make_shared<wss::TokenSupply>();
  draft.settings.security = std::make_shared<const wss::Party>(party);
}

}  // namespace

bool check_need(Table& table, std::string_view key, bool is_needed, std::string_view purpose) {
  if (is_needed && !table.has(key)) {
    table.refuse(key, fmt::format("is missing; the security policy needs {}", purpose));
  }
  if (!is_needed && table.has(key)) table.warn(key, "is not used by the security policy");
  return is_needed && table.has(key);
}

void settle_initiator(SecurityDraft& side, Table& table, Table& login) {
  const Credentials needed = credentials_of(side.party.protection);
  settle_signature(side, table);
  settle_identity(side, table, needed.initiator_certificate);
  if (check_need(table, "target_certificate", needed.recipient_certificate,
                 "the target's certificate, in PEM or DER")) {
    side.party.partner = read_partner(side, table);
  }
  if (needed.username != policy::UsernameToken::none) {
    check_need(login, "username", true, "it for a UsernameToken");
    check_need(login, "password", true, "it for a UsernameToken");
  }
}

Credentials credentials_of(const Protection& protection) {
  Credentials all = protection.bootstrap ? credentials_of(*protection.bootstrap) : Credentials{};
  const std::optional<policy::TokenUse>& token = protection.token;
  if (protection.binding == Binding::asymmetric || protection.endorsement ||
      (token && token->proof == policy::TokenUse::Proof::certificate)) {
    all.initiator_certificate = true;
  }
  const bool has_own_key =
      protection.bootstrap || protection.has_token_that(policy::TokenUse::Purpose::protects);
  if (protection.binding == Binding::asymmetric ||
      (protection.binding == Binding::symmetric && !has_own_key)) {
    all.recipient_certificate = true;
  }
  all.windows = all.windows || (token && token->is_windows());
  all.username = std::max(all.username, protection.username);
  return all;
}

bool relies_on_tls(const Protection& protection) {
  return protection.binding == Binding::transport ||
         (protection.bootstrap && protection.bootstrap->binding == Binding::transport);
}

std::optional<policy::Terms> read_security_policy(const EndpointDraft& draft, SecurityDraft& side,
                                                  Table& table) {
  const bool is_old = draft.settings.policy.version == RmVersion::v1_0;
  const auto generation = is_old ? policy::Generation::v2005 : policy::Generation::v2007;
  if (const auto preset = policy::find_preset(side.policy, generation, side.conversation)) {
    return take_preset(side, *preset);
  }
  const Result<Fetched> fetched =
      fetch_description(side.policy, {draft.settings.transport, draft.allow_imports});
  if (fetched) {
    for (const std::string& warning : fetched->warnings) table.warn("policy", warning);
  }
  const Result<Contract> contract =
      fetched ? choose_port(fetched->description, draft, table) : fetched.error();
  if (!contract) {
    table.refuse("policy", contract.error().message);
    return std::nullopt;
  }
  side.party.protection = contract->terms.message.protection;
  take_coverage(side.party, *contract);
  return contract->terms;
}

void settle_security(EndpointDraft& draft, Table& endpoint, Table& table,
                     const std::optional<Contract>& contract, policy::Security& demanded) {
  SecurityDraft& side = draft.security;
  bool is_duplex = contract && contract->terms.composite_duplex;
  if (!side.policy.empty()) {
    const std::optional<policy::Terms> terms = read_security_policy(draft, side, table);
    if (!terms) return;
    is_duplex = is_duplex || terms->composite_duplex;
    const bool http_basic = demanded.http_basic;
    const policy::WindowsLogin windows = demanded.windows;
    demanded = terms->security;
    if (windows != policy::WindowsLogin::none) demanded.windows = windows;
    demanded.http_basic = demanded.http_basic || http_basic;
  } else if (contract) {
    side.party.protection = contract->terms.message.protection;
    if (contract->terms.protection() != nullptr) take_coverage(side.party, *contract);
  }
  if (needs_keys(side.party.protection)) {
    demanded.username_token = policy::UsernameToken::none;
    settle_target_party(draft, endpoint, table, is_duplex);
  } else if (demanded.username_token != policy::UsernameToken::none && table.has("policy")) {
    check_need(endpoint, "username", true, "it for a UsernameToken");
  } else if (side.is_given) {
    table.refuse(
        "policy",
        fmt::format(R"({}, so nothing would be signed; name a preset such as )"
                    R"("mutual-certificate" or a policy file, or leave this table out)",
                    table.has("policy") ? "asks for no message security"
                                        : "is missing, and no WSDL asks for message security"));
  }
}

std::optional<RmVersion> settle_caller_security(EndpointDraft& draft, Table& table,
                                                const std::string& public_url) {
  SecurityDraft& side = draft.caller_security;
  if (!side.is_given) return std::nullopt;
  if (!table.has("policy")) {
    table.refuse("policy",
                 R"(is missing; name a preset such as "message-certificate", or a policy file)");
    return std::nullopt;
  }
  const std::optional<policy::Terms> terms = read_security_policy(draft, side, table);
  if (!terms) return std::nullopt;
  wss::Party& party = side.party;
  if (!needs_keys(party.protection)) {
    table.refuse("policy",
                 R"(signs nothing; for a UsernameToken alone, leave this table out, give the )"
                 R"(callers passwords and set authenticate = "username-token")");
    return std::nullopt;
  }
  const policy::TokenUse* token = token_in(party.protection);
  if (token != nullptr || (terms->composite_duplex && party.protection.bootstrap)) {
    table.refuse("policy",
                 fmt::format("has {}, which is honoured only toward a target; callers can show a "
                             "certificate or a user name, and get a context on the HTTP response",
                             token != nullptr ? name_of(*token)
                                              : "CompositeDuplex with SecureConversation"));
    return std::nullopt;
  }
  party.operations.clear();
  const Credentials needed = credentials_of(party.protection);
  settle_signature(side, table);
  settle_conversation(side, table);
  settle_identity(side, table, needed.recipient_certificate);
  if (check_need(table, "ca", needed.initiator_certificate,
                 "the callers' certificates, or those of the authorities that issued them")) {
    party.authorities = read_authorities(side, table);
  }
  if (relies_on_tls(party.protection) && !public_url.starts_with("https:")) {
    table.refuse("policy",
                 "relies on TLS; set [server] certificate and key, or behind a balancer an https "
                 "public_url");
  }
  draft.settings.caller_security = std::make_shared<const wss::Party>(party);
  return terms->rm_version;
}

}  // namespace rmproxy::config
