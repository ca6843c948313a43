#include "proxy/core/ingress/incoming.h"

#include <fmt/core.h>

#include "base/log.h"
#include "proxy/core/runtime/callers.h"
#include "proxy/rm/codec.h"
#include "proxy/routing/properties.h"

namespace rmproxy::core {

Incoming::Incoming(const Recipients& parts, Arrival&& arrived)
    : arrival(std::move(arrived)),
      parts_(&parts),
      endpoint_(&parts.runtime.endpoint(arrival.endpoint)) {
  if (arrival.side == Side::caller) caller = parts.runtime.ids.caller_of(arrival.peer);
  const soap::Addressing& addressing = message().addressing;
  spoken.dialect = {
      content().version.value_or(endpoint_->policy().version.value_or(rm::Version::v1_1)),
      message().payload.version, addressing.version.value_or(AddressingVersion::v2005_08)};
  spoken.addressed = addressing.version || content().version;
  spoken.message_id = addressing.message_id;
  if (place_of(caller).empty()) return;
  if (const InboundSequence* sequence = sequence_named()) caller = sequence->record().caller;
}

void Incoming::read_properties() {
  const auto& properties = endpoint_->settings().properties;
  if (!properties || arrival.reading) return;
  arrival.reading = properties->read(message().body_element, message().payload);
}

const InboundSequence* Incoming::sequence_named() const {
  const rm::Content& named = content();
  if (named.sequence) return own_sequence(named.sequence->identifier);
  if (const auto* close = std::get_if<rm::CloseSequence>(&named.body))
    return own_sequence(close->identifier);
  if (const auto* end = std::get_if<rm::TerminateSequence>(&named.body))
    return own_sequence(end->identifier);
  if (!named.ack_requests.empty()) return own_sequence(named.ack_requests.front());
  // Its caller chose that identifier, so it opens nothing but acknowledging.
  if (named.acknowledgements.empty() || !std::holds_alternative<rm::HeadersOnly>(named.body))
    return nullptr;
  return parts_->inbound.find_by_offer(*endpoint_, std::string(place_of(caller)),
                                       named.acknowledgements.front().identifier, shown_context());
}

InboundSequence* Incoming::own_sequence(const std::string& identifier) const {
  InboundSequence* sequence = parts_->inbound.find(identifier);
  if (sequence == nullptr || &sequence->endpoint() != endpoint_) return nullptr;
  const store::Inbound& record = sequence->record();
  if (record.needs_tls && !arrival.peer.tls) return nullptr;
  if (!may_reach(shown_context(), record.context)) return nullptr;
  const bool is_own =
      record.role == store::InboundRole::requests
          ? arrival.side == Side::caller && may_be_same_caller(record.caller, caller)
          : arrival.side == Side::target;
  return is_own && dialect_of(record).rm == spoken.dialect.rm ? sequence : nullptr;
}

InboundSequence* Incoming::own_offering(const std::string& offered) const {
  return parts_->inbound.find_by_offer(*endpoint_, caller, offered, shown_context());
}

OutboundSequence* Incoming::own_outbound(const std::string& identifier) const {
  return parts_->outbound.find(*endpoint_, caller, identifier, arrival.peer.context);
}

ShownContext Incoming::shown_context() const {
  return arrival.side == Side::caller ? ShownContext(arrival.peer.context) : std::nullopt;
}

bool Incoming::may_send_to(std::string_view address) const {
  if (soap::kind_of(address) != soap::AddressKind::url) return true;
  if (arrival.side == Side::target) {
    const Result<Url> url = Url::parse(address);
    const std::shared_ptr<const Url>& target = endpoint_->settings().target;
    if (url && target && target->covers(*url)) return true;
    if (target && endpoint_->settings().is_name_of_target(address)) return true;
  }
  return endpoint_->allows_callback(address);
}

std::optional<soap::Fault> Incoming::check_address(
    const std::optional<soap::EndpointReference>& reference, std::string_view header) const {
  if (!reference || may_send_to(reference->address)) return std::nullopt;
  return soap::invalid_address(
      spoken.dialect.addressing, header,
      fmt::format("{} is {}, which allow_callbacks of endpoint '{}' does not cover; add it there, "
                  "or use the anonymous address",
                  header, reference->address, endpoint_->shown_name));
}

void Incoming::respond(Outgoing&& response) const {
  parts_->outbox.respond(arrival.exchange, std::move(response));
}

// What is lost on the way to an address is not sent again: the partner will repeat its request.
void Incoming::send_to(const soap::EndpointReference& reference, Outgoing&& message) const {
  const soap::AddressKind kind = soap::kind_of(reference.address);
  message.to.parameter_headers = reference.parameter_headers;
  if (kind == soap::AddressKind::anonymous || !may_send_to(reference.address)) {
    respond(std::move(message));
    return;
  }
  respond(receipt());
  if (kind == soap::AddressKind::none) return;
  message.to.address = reference.address;
  message.message_id = runtime().ids.random_urn();
  if (message.context.empty()) message.context = arrival.peer.context;
  parts_->outbox.send(*endpoint_, caller, {.message = std::move(message)});
}

void Incoming::answer(rm::Content&& content) const {
  Outgoing response = control_message(spoken.dialect, std::move(content));
  response.relates_to = spoken.message_id;
  send_to(message().addressing.reply_to.value_or(soap::EndpointReference{}), std::move(response));
}

void Incoming::refuse(const soap::Fault& fault, const InboundSequence* sequence) const {
  ++endpoint_->totals.refused;
  const soap::Addressing& addressing = message().addressing;
  soap::EndpointReference to =
      addressing.fault_to.value_or(addressing.reply_to.value_or(soap::EndpointReference{}));
  if (sequence != nullptr)
    to = {sequence->record().acks_address, sequence->record().acks_parameters};
  // A plain caller takes a 202 for acceptance, and a fault that goes nowhere helps nobody.
  if (!content().version || to.address == soap::none_address) to = {};
  // Nor is a refusal worth a response queue of its own.
  if (sequence == nullptr && soap::kind_of(to.address) == soap::AddressKind::mailbox) to = {};
  Outgoing refusal = fault_message(spoken, as_refusal(fault), runtime().settings.public_url);
  if (sequence != nullptr) refusal.context = sequence->record().context;
  send_to(to, std::move(refusal));
}

void Incoming::refuse(rm::FaultKind kind, const std::string& identifier, std::string reason,
                      const InboundSequence* sequence) const {
  refuse(rm::make_fault(spoken.dialect, {kind, identifier}, std::move(reason)), sequence);
}

bool Incoming::refuse_stranger(std::string_view deed) const {
  if (arrival.side == Side::caller || arrival.from_target) return false;
  ++endpoint_->totals.refused;
  const soap::Fault fault{
      .reason = fmt::format("only the target of endpoint '{}' may {}; if {} is the target, add it "
                            "to replies_from",
                            endpoint_->shown_name, deed, arrival.peer.address),
      .http_status = 403};
  log::warning({.endpoint = endpoint_->name()}, "{}", fault.reason);
  respond(fault_message(spoken, fault, runtime().settings.public_url));
  return true;
}

void Incoming::refuse_for_now(std::string reason, const InboundSequence* sequence) const {
  ++endpoint_->totals.refused;
  const soap::Fault fault{.code = soap::FaultCode::receiver,
                          .reason = "not delivered: " + std::move(reason) + "; send it again later",
                          .http_status = 503,
                          .outcome = soap::Outcome::not_delivered};
  Outgoing outgoing = fault_message(spoken, fault, runtime().settings.public_url);
  if (sequence != nullptr && sequence->record().acks_address.empty()) {
    outgoing.content.acknowledgements.push_back(sequence->acknowledgement());
  }
  respond(std::move(outgoing));
}

}  // namespace rmproxy::core
