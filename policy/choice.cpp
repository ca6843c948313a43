// Ranks alternatives: first what we can honour, then what was asked for, then what is simplest.
#include "policy/choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

namespace rmproxy::policy {
namespace {

using Names = std::set<std::string>;

Names obstacles(const Terms& terms, bool https, const Wishes& wishes) {
  Names names(terms.unsupported.begin(), terms.unsupported.end());
  if (!https && !terms.security.https) {
    names.insert(terms.unsupported_without_https.begin(), terms.unsupported_without_https.end());
  }
  for (const std::string& name : wishes.ignored) names.erase(name);
  return names;
}

// Lower is better.
auto rank(const Terms& terms, bool https, const Wishes& wishes) {
  const Security& security = terms.security;
  return std::tuple(obstacles(terms, https, wishes).size(), terms.reliable != wishes.reliable,
                    wishes.rm_version && terms.rm_version != wishes.rm_version,
                    wishes.addressing && terms.addressing != wishes.addressing,
                    security.client_certificate != wishes.client_certificate, terms.needs_callback,
                    terms.rm_version != RmVersion::v1_1,
                    terms.addressing != AddressingVersion::v2005_08, security.username_token,
                    terms.sequence_transport_security, terms.mtom);
}

// Adds the best alternative's obstacles to `found`. Null if there is no alternative.
const Terms* best_of(const std::vector<Terms>& alternatives, bool https, const Wishes& wishes,
                     Names& found) {
  if (alternatives.empty()) return nullptr;
  const Terms& best = *std::ranges::min_element(
      alternatives, {}, [&](const Terms& terms) { return rank(terms, https, wishes); });
  found.merge(obstacles(best, https, wishes));
  return &best;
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
  Names found;
  const Terms* best = best_of(port.alternatives, false, wishes, found);
  bool satisfiable = best != nullptr;
  Terms terms = satisfiable ? *best : Terms{};
  for (const Operation& operation : port.operations) {
    const Terms* request = best_of(operation.request, terms.security.https, wishes, found);
    const Terms* response = best_of(operation.response, terms.security.https, wishes, found);
    satisfiable = satisfiable && request != nullptr && response != nullptr;
    if (!satisfiable) break;
    terms.needs_callback = terms.needs_callback || request->needs_callback;
    terms.security.username_token =
        std::max(terms.security.username_token, request->security.username_token);
  }

  std::vector<std::string> causes = port.errors;
  if (!found.empty()) {
    causes.push_back(
        fmt::format("it requires {}, which rmproxy cannot honour", fmt::join(found, ", ")));
  }
  if (!satisfiable && causes.empty()) {
    causes.emplace_back("its policy has no alternative, so nothing can satisfy it");
  }
  if (causes.empty()) return terms;
  return Error{fmt::format("{}", fmt::join(causes, "; "))};
}

std::string suggest_binding(const Description& description, const Wishes& wishes) {
  for (const Port& port : description.ports) {
    if (port.soap && choose(port, wishes)) {
      return fmt::format("wsdl_port = \"{}\" would work", port.label);
    }
  }
  return "A SOAP binding over HTTP or HTTPS would work, with no credentials or with HTTP Basic, a "
         "client certificate or a UsernameToken (in WCF: a customBinding of reliableSession, "
         "textMessageEncoding and httpsTransport)";
}

}  // namespace rmproxy::policy
