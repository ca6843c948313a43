// WCF is the strictest reader: it wants children in schema order, a nested policy in an RM 1.1
// assertion, one RM version to an alternative, and timers from 1 to 2^31 - 1 milliseconds.
#include "policy/policy_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <limits>

#include "policy/namespaces.h"
#include "policy/security_writer.h"

namespace rmproxy::policy {
namespace {

std::string timer(std::string_view name, const std::optional<Duration>& value) {
  if (!value) return {};
  const Duration longest(std::numeric_limits<std::int32_t>::max());
  return fmt::format(R"(<{} Milliseconds="{}"/>)", name,
                     std::clamp(*value, Duration(1), longest).count());
}

std::string rm10_assertion(const Terms& terms, std::string_view optional) {
  return fmt::format(R"(<wsrm:RMAssertion xmlns:wsrm="{}"{}>{}{}{}{}</wsrm:RMAssertion>)", ns::rm10,
                     optional, timer("wsrm:InactivityTimeout", terms.inactivity_timeout),
                     timer("wsrm:BaseRetransmissionInterval", terms.base_retransmission_interval),
                     terms.exponential_backoff == true ? "<wsrm:ExponentialBackoff/>" : "",
                     timer("wsrm:AcknowledgementInterval", terms.acknowledgement_interval));
}

std::string rm11_assertion(const Terms& terms, std::string_view optional) {
  std::string assurance;
  if (terms.assurance) {
    assurance = nest("wsrmp:DeliveryAssurance",
                     fmt::format("<wsrmp:{}/>{}", to_text(*terms.assurance),
                                 terms.in_order == true ? "<wsrmp:InOrder/>" : ""));
  }
  return fmt::format(R"(<wsrmp:RMAssertion xmlns:wsrmp="{}" xmlns:netrmp="{}"{}>)"
                     "<wsp:Policy>{}</wsp:Policy>{}{}</wsrmp:RMAssertion>",
                     ns::rm11, ns::wcf_rm11, optional, assurance,
                     timer("netrmp:InactivityTimeout", terms.inactivity_timeout),
                     timer("netrmp:AcknowledgementInterval", terms.acknowledgement_interval));
}

std::string transport_binding(const Security& security) {
  const std::string token =
      nest("sp:HttpsToken", security.http_basic ? "<sp:HttpBasicAuthentication/>" : "");
  return nest("sp:TransportBinding", nest("sp:TransportToken", token) +
                                         nest("sp:AlgorithmSuite", "<sp:Basic256/>") +
                                         nest("sp:Layout", "<sp:Lax/>") +
                                         (security.timestamp ? "<sp:IncludeTimestamp/>" : ""));
}

std::string supporting_token(const Security& security) {
  const bool digest = security.username_token == UsernameToken::digest;
  return nest(
      security.https ? "sp:SignedSupportingTokens" : "sp:SupportingTokens",
      fmt::format(R"(<sp:UsernameToken sp:IncludeToken="{}/IncludeToken/AlwaysToRecipient">)"
                  "<wsp:Policy>{}<sp:WssUsernameToken10/></wsp:Policy></sp:UsernameToken>",
                  ns::sp12, digest ? "<sp:HashPassword/>" : ""));
}

std::string assertions_for(const Terms& terms, bool rm_is_optional) {
  const std::string_view optional = rm_is_optional ? R"( wsp:Optional="true")" : "";
  std::string out;
  const auto add = [&](const std::string& assertion) { out += "\n        " + assertion; };
  if (terms.rm_version == RmVersion::v1_0) add(rm10_assertion(terms, optional));
  if (terms.rm_version == RmVersion::v1_1) add(rm11_assertion(terms, optional));
  const Protection* protection = terms.protection();
  if (terms.addressing) {
    add(fmt::format(R"(<wsa:UsingAddressing xmlns:wsa="{}"{}/>)",
                    terms.addressing == AddressingVersion::v2005_08 ? ns::wsaw : ns::wsap,
                    protection != nullptr && protection->bootstrap ? "" : optional));
  }
  if (terms.mtom) add(fmt::format(R"(<m:OptimizedMimeSerialization xmlns:m="{}"/>)", ns::mtom));
  if (protection != nullptr) {
    add(write_protection(*protection, terms.security.http_basic));
    return out;
  }
  if (terms.security.https) add(transport_binding(terms.security));
  if (terms.security.username_token != UsernameToken::none) add(supporting_token(terms.security));
  return out;
}

std::string policy_element(const Publication& publication, std::string_view id,
                           std::string_view alternatives) {
  const Generation generation = publication.alternatives.front().message.protection.generation;
  return fmt::format(R"(<wsp:Policy xmlns:wsp="{}" xmlns:wsu="{}" xmlns:sp="{}" wsu:Id="{}">
    <wsp:ExactlyOne>{}
    </wsp:ExactlyOne>
  </wsp:Policy>)",
                     ns::wsp12, ns::wsu, security_namespace(generation), id, alternatives);
}

}  // namespace

std::string write_policy(const Publication& publication, std::string_view id) {
  std::string alternatives;
  for (const Terms& terms : publication.alternatives) {
    const std::string assertions = assertions_for(terms, publication.rm_is_optional);
    if (assertions.empty() && publication.alternatives.size() == 1) return {};
    alternatives += fmt::format("\n      <wsp:All>{}\n      </wsp:All>", assertions);
  }
  return alternatives.empty() ? "" : policy_element(publication, id, alternatives);
}

std::string write_message_policy(const Publication& publication, const Coverage& coverage,
                                 std::string_view id) {
  const std::string parts = write_coverage(coverage);
  if (parts.empty()) return {};
  return policy_element(publication, id, fmt::format("\n      <wsp:All>{}</wsp:All>", parts));
}

}  // namespace rmproxy::policy
