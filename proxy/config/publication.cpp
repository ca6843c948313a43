// Decides which policy an endpoint shows to its callers.
#include "proxy/config/publication.h"

#include <algorithm>

#include "base/base64.h"
#include "proxy/config/access.h"

namespace rmproxy::config {
namespace {

// Credentials pass through, so callers must still provide those. So does the packaging, unless the
// proxy does that itself.
policy::Terms passed_through(const core::EndpointSettings& endpoint,
                             const std::optional<Contract>& wsdl, bool https) {
  policy::Terms terms;
  if (wsdl) {
    terms.mtom = wsdl->terms.mtom && (endpoint.publishes || !endpoint.policy.mtom);
    terms.security = wsdl->terms.security;
  }
  terms.security.https = https;
  terms.security.client_certificate = false;
  return terms;
}

bool has_one_way_plain_hop(const core::EndpointSettings& endpoint) {
  if (endpoint.send == core::Send::reliable &&
      std::ranges::none_of(endpoint.operations,
                           [](const auto& each) { return each.send == core::Send::plain; })) {
    return false;
  }
  if (endpoint.exchange) return *endpoint.exchange == core::Exchange::one_way;
  return endpoint.operations.empty() ||
         std::ranges::any_of(endpoint.operations, &core::Operation::one_way);
}

// What holds all the way to the service, whatever becomes of a message in doubt.
std::optional<Assurance> assurance_given_by(const core::EndpointSettings& endpoint) {
  if (endpoint.publishes) return std::nullopt;  // Each subscriber has its own.
  const core::InDoubt remedy = endpoint.remedy_for_doubt();
  if (remedy == core::InDoubt::repeat) return Assurance::at_least_once;
  // It repeats nothing on a guess, but does after a gateway's 502 for a service that went down.
  if (remedy == core::InDoubt::set_aside && has_one_way_plain_hop(endpoint)) return std::nullopt;
  return endpoint.policy.delivery_assurance == Assurance::at_most_once ? Assurance::at_most_once
                                                                       : Assurance::exactly_once;
}

std::vector<policy::Terms> reliable_alternatives(const core::EndpointSettings& endpoint,
                                                 policy::Terms terms,
                                                 std::optional<rm::Version> only) {
  const core::Policy& own = endpoint.policy;
  terms.inactivity_timeout = own.inbound_timeout();
  terms.base_retransmission_interval = own.base_retransmission_interval;
  terms.acknowledgement_interval = own.acknowledgement_interval;
  terms.exponential_backoff = own.exponential_backoff;
  terms.assurance = assurance_given_by(endpoint);
  terms.in_order = own.in_order && own.delivery_assurance != Assurance::at_most_once;

  // We accept every version. One that is set speaks of callers unless it speaks of the target.
  const bool is_for_callers = !sends_reliably(endpoint);
  if (!only && is_for_callers) only = own.version;
  const auto addressing = is_for_callers ? own.addressing : AddressingVersion::v2005_08;
  std::vector<policy::Terms> alternatives;
  if (only != rm::Version::v1_0) {
    terms.rm_version = RmVersion::v1_1;
    // CXF cannot speak RM 1.1 over the older Addressing, so that pair must be asked for.
    terms.addressing = only ? addressing : AddressingVersion::v2005_08;
    alternatives.push_back(terms);
  }
  if (only != rm::Version::v1_1) {
    terms.rm_version = RmVersion::v1_0;
    terms.addressing = addressing;
    alternatives.push_back(terms);
  }
  return alternatives;
}

void add_security(policy::Publication& publication, const wss::Party& party) {
  for (policy::Terms& terms : publication.alternatives) {
    terms.message.protection = party.protection;
    if (party.protection.bootstrap && !terms.addressing)
      terms.addressing = AddressingVersion::v2005_08;
  }
  publication.messages = {party.other_operations.request, party.other_operations.response};
  if (party.identity) publication.certificate = to_base64(party.identity->certificate()->der);
}

policy::OpenContract open_contract(const core::EndpointSettings& endpoint) {
  return {.target_namespace = "urn:rmproxy:endpoint",
          .soap = endpoint.policy.soap.value_or(SoapVersion::v1_1),
          .style = endpoint.policy.binding_style,
          .one_way = endpoint.exchange == core::Exchange::one_way};
}

}  // namespace

policy::Published publish_endpoint(const core::EndpointSettings& endpoint,
                                   const std::optional<Contract>& wsdl,
                                   const std::string& public_url,
                                   std::optional<RmVersion> callers_version) {
  const Result<Url> url = Url::parse(public_url);
  policy::Terms terms = passed_through(endpoint, wsdl, url && url->tls);
  terms.security = security_for_callers(endpoint, terms.security);
  policy::Publication publication{
      .address = public_url + endpoint.path,
      .alternatives = endpoint.accept == core::Accept::plain
                          ? std::vector{terms}
                          : reliable_alternatives(endpoint, terms, callers_version),
      .rm_is_optional = endpoint.accept == core::Accept::either};
  if (endpoint.caller_security) add_security(publication, *endpoint.caller_security);
  if (wsdl) return policy::publish(wsdl->description, wsdl->port, publication);
  return policy::publish(open_contract(endpoint), publication);
}

}  // namespace rmproxy::config
