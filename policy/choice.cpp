// Ranks alternatives: first what we can honour, then what was asked for, then what is simplest.
#include "policy/choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "policy/remedies.h"

namespace rmproxy::policy {
namespace {

using Names = std::set<std::string>;

// Whether the user has taken the protection of messages out of the policy's hands.
bool is_waived(const MessageSecurity& message, const Wishes& wishes) {
  const auto ignores = [&](std::string_view name) {
    return std::ranges::count(wishes.ignored, name) != 0;
  };
  if (wishes.replaces_security || ignores(message.binding)) return true;
  const Protection& protection = message.protection;
  return protection.binding == Binding::transport &&
         ((protection.bootstrap && ignores("SecureConversationToken")) ||
          (protection.endorsement && ignores("X509Token")));
}

// Whether it encrypts first, and more than the Body.
bool has_unsupported_order(const Protection& protection, const Protection& added) {
  return protection.encrypt_before_signing &&
         (protection.encrypt_signature || added.username != UsernameToken::none ||
          (added.token && added.token->is_encrypted) ||
          !added.coverage.encrypted_parts.headers.empty());
}

// A key is derived ahead of the signed tokens, and a token must come before its use.
bool derives_too_early(const Protection& protection, const Protection& added) {
  const std::optional<TokenUse>& token = added.token;
  return protection.binding != Binding::transport && token && token->derived_keys &&
         (token->is_signed || token->is_encrypted);
}

Names token_obstacles(const Protection& protection, const Protection& added) {
  Names names;
  const Protection* bootstrap = protection.bootstrap.get();
  const bool is_second = (protection.token && protection.token != added.token) ||
                         (bootstrap != nullptr && bootstrap->token);
  if (added.token && is_second) names.insert(name_of(*added.token));
  if (derives_too_early(protection, added) ||
      (bootstrap != nullptr && derives_too_early(*bootstrap, *bootstrap))) {
    names.insert("RequireDerivedKeys");
  }
  return names;
}

// `port` has the port's terms, which may be `terms` themselves.
Names security_obstacles(const Terms& terms, const Terms& port, const Wishes& wishes) {
  const MessageSecurity& own = terms.message;
  const MessageSecurity& governing = port.message.binding.empty() ? own : port.message;
  const Protection& protection = governing.protection;
  if (is_waived(governing, wishes) || is_waived(own, wishes)) return {};

  Names names(own.unsupported.begin(), own.unsupported.end());
  const bool is_by_message = protection.binding != Binding::transport;
  if (is_by_message || (!port.security.https && !terms.security.https)) {
    for (const std::string& name : terms.unsupported_without_https) {
      if (!is_by_message || !name.ends_with("Parts")) names.insert(name);
    }
  }
  if (governing.binding.empty() && own.protection.endorsement) names.insert("X509Token");
  if (own.protection.binding != Binding::transport && own.binding != governing.binding) {
    names.insert(own.binding);
  }
  const Protection* bootstrap = protection.bootstrap.get();
  if (terms.sequence_str && bootstrap == nullptr) names.insert("SequenceSTR");
  if (terms.composite_duplex && protection.binding == Binding::symmetric && bootstrap == nullptr &&
      protection.token) {
    names.insert("CompositeDuplex");
  }
  names.merge(token_obstacles(protection, own.protection));
  if (has_unsupported_order(protection, own.protection) ||
      (bootstrap != nullptr && has_unsupported_order(*bootstrap, *bootstrap))) {
    names.insert("EncryptBeforeSigning");
  }
  return names;
}

// `port` is null for the port's own alternatives.
Names obstacles(const Terms& terms, const Terms* port, const Wishes& wishes) {
  Names names = security_obstacles(terms, port == nullptr ? terms : *port, wishes);
  names.insert(terms.unsupported.begin(), terms.unsupported.end());
  for (const std::string& name : wishes.ignored) names.erase(name);
  return names;
}

// Lower is better.
auto rank(const Terms& terms, const Terms* port, const Wishes& wishes) {
  const Security& security = terms.security;
  return std::tuple(obstacles(terms, port, wishes).size(), terms.reliable != wishes.reliable,
                    (terms.protection() != nullptr) != wishes.message_security,
                    token_in(terms.message.protection) != nullptr,
                    wishes.rm_version && terms.rm_version != wishes.rm_version,
                    wishes.addressing && terms.addressing != wishes.addressing,
                    security.client_certificate != wishes.client_certificate, terms.needs_callback,
                    terms.rm_version != RmVersion::v1_1,
                    terms.addressing != AddressingVersion::v2005_08, security.username_token,
                    terms.sequence_transport_security, terms.mtom);
}

// Adds the best alternative's obstacles to `found`. Null if there is no alternative.
const Terms* best_of(const std::vector<Terms>& alternatives, const Terms* port,
                     const Wishes& wishes, Names& found) {
  if (alternatives.empty()) return nullptr;
  const Terms& best = *std::ranges::min_element(
      alternatives, {}, [&](const Terms& terms) { return rank(terms, port, wishes); });
  found.merge(obstacles(best, port, wishes));
  return &best;
}

// Gives the port the binding and the tokens that a request demands.
void adopt(MessageSecurity& port, const MessageSecurity& request) {
  Protection& protection = port.protection;
  const Protection& added = request.protection;
  if (port.binding.empty() && !request.binding.empty()) {
    Protection bound = added;
    bound.coverage = protection.coverage;
    bound.username = std::max(bound.username, protection.username);
    if (!bound.token) bound.token = protection.token;
    protection = bound;
    port.binding = request.binding;
  }
  protection.username = std::max(protection.username, added.username);
  if (added.is_endorsed()) {
    include(protection.endorsed, added.endorsed);
    protection.timestamp = protection.timestamp || protection.binding == Binding::transport;
  }
  if (!protection.endorsement) protection.endorsement = added.endorsement;
  if (!protection.token) protection.token = added.token;
}

void drop_ignored_token(Protection& protection, const Wishes& wishes) {
  const TokenUse* token = token_in(protection);
  if (token == nullptr || token->purpose == TokenUse::Purpose::protects ||
      std::ranges::count(wishes.ignored, name_of(*token)) == 0) {
    return;
  }
  if (protection.token) return protection.token.reset();
  Protection bootstrap = *protection.bootstrap;
  bootstrap.token.reset();
  protection.bootstrap = std::make_shared<const Protection>(std::move(bootstrap));
}

void settle_protection(Terms& terms, const Wishes& wishes) {
  drop_ignored_token(terms.message.protection, wishes);
  if (is_waived(terms.message, wishes) || terms.protection() == nullptr) {
    terms.message = {};
    return;
  }
  terms.security.username_token = UsernameToken::none;
  terms.security.timestamp = false;
}

std::string refusal_of(const Names& names) {
  std::string text =
      fmt::format("it requires {}, which rmproxy cannot honour", fmt::join(names, ", "));
  for (const std::string& name : names) {
    const std::string_view remedy = remedy_for(name);
    if (!remedy.empty()) text += fmt::format("; {}: {}", name, remedy);
  }
  return text;
}

}  // namespace

RmUse rm_use(const std::vector<Terms>& alternatives) {
  if (std::ranges::none_of(alternatives, &Terms::reliable)) return RmUse::off;
  return std::ranges::all_of(alternatives, &Terms::reliable) ? RmUse::required : RmUse::optional;
}

RmUse rm_use(const Port& port, const Operation& operation) {
  for (const Terms& terms : operation.request) {
    if (terms.enable_wsrm) return *terms.enable_wsrm ? RmUse::required : RmUse::off;
  }
  return std::max(rm_use(port.alternatives), rm_use(operation.request));
}

bool requires_rm(const Port& port) {
  if (port.operations.empty()) return rm_use(port.alternatives) == RmUse::required;
  return std::ranges::all_of(port.operations, [&](const Operation& operation) {
    return rm_use(port, operation) == RmUse::required;
  });
}

Result<Terms> choose(const Port& port, const Wishes& wishes) {
  if (!port.other_transport.empty()) {
    return Error{
        fmt::format("it is not SOAP over HTTP, but over {}; the partner could add an HTTP "
                    "endpoint (in WCF: wsHttpBinding)",
                    port.other_transport)};
  }
  Names found;
  const Terms* best = best_of(port.alternatives, nullptr, wishes, found);
  bool satisfiable = best != nullptr;
  Terms terms = satisfiable ? *best : Terms{};
  for (const Operation& operation : port.operations) {
    const Terms* request = best_of(operation.request, &terms, wishes, found);
    if (request != nullptr) adopt(terms.message, request->message);
    const Terms* response = best_of(operation.response, &terms, wishes, found);
    satisfiable = satisfiable && request != nullptr && response != nullptr;
    if (!satisfiable) break;
    terms.needs_callback = terms.needs_callback || request->needs_callback;
    terms.security.username_token =
        std::max(terms.security.username_token, request->security.username_token);
  }

  std::vector<std::string> causes = port.errors;
  if (!found.empty()) causes.push_back(refusal_of(found));
  if (!satisfiable && causes.empty()) {
    causes.emplace_back("its policy has no alternative, so nothing can satisfy it");
  }
  settle_protection(terms, wishes);
  if (causes.empty()) return terms;
  return Error{fmt::format("{}", fmt::join(causes, "; "))};
}

ExchangeCoverage coverage_of(const Operation& operation, const Terms& terms, const Wishes& wishes) {
  const Protection& protection = terms.message.protection;
  if (protection.binding == Binding::transport) return {};
  const auto covered = [&](const std::vector<Terms>& alternatives) {
    Names unused;
    Coverage coverage = protection.coverage;
    if (const Terms* best = best_of(alternatives, &terms, wishes, unused)) {
      include(coverage, best->message.protection.coverage);
    }
    return coverage;
  };
  return {covered(operation.request), covered(operation.response)};
}

std::string suggest_binding(const Description& description, const Wishes& wishes) {
  for (const Port& port : description.ports) {
    if (port.soap && choose(port, wishes)) {
      return fmt::format("wsdl_port = \"{}\" would work", port.label);
    }
  }
  return "A SOAP binding over HTTP or HTTPS would work, with no credentials or with HTTP Basic, a "
         "client certificate, a UsernameToken, or WS-Security with certificates (in WCF: a "
         "customBinding of reliableSession, textMessageEncoding and httpsTransport)";
}

}  // namespace rmproxy::policy
