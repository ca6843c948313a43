#include "proxy/core/outbound_sequences.h"

#include "base/lookup.h"
#include "proxy/core/inbound_sequences.h"
#include "proxy/core/passed_headers.h"

namespace rmproxy::core {
namespace {

std::string identifier_key(const store::Outbound& record) {
  return scoped(record.endpoint, record.address.empty() ? std::string() : record.caller,
                record.identifier);
}

// A sequence keeps one version of SOAP, so a caller that uses both gets two.
std::string scope_of(const Delivery& delivery) {
  const EndpointSettings& settings = delivery.endpoint().settings();
  const bool is_shared = settings.sequence == SequenceScope::shared;
  return scoped(delivery.origin.endpoint, is_shared ? std::string() : delivery.origin.caller,
                settings.policy.soap ? std::string() : std::to_string(delivery.message()->format));
}

rm::Proposal first_proposal(const Endpoint& endpoint, soap::Version callers_version) {
  const Policy& policy = endpoint.policy();
  rm::Proposal proposal{{policy.version.value_or(rm::Version::v1_1),
                         policy.soap.value_or(callers_version), policy.addressing},
                        endpoint.has_requests()};
  if (const std::optional<rm::Proposal>& agreed = endpoint.agreed) {
    proposal.dialect.rm = agreed->dialect.rm;
    proposal.dialect.addressing = agreed->dialect.addressing;
    proposal.offer = proposal.offer || agreed->offer;
  }
  return proposal;
}

}  // namespace

OutboundSequence& OutboundSequences::restore(store::Outbound record,
                                             const store::OutboundProgress& progress) {
  const auto sequence = std::make_shared<OutboundSequence>(context_, std::move(record), progress);
  sequences_.emplace(sequence->id(), sequence);
  by_identifier_[identifier_key(sequence->record())] = sequence.get();
  if (!sequence->record().scope.empty()) by_scope_[sequence->record().scope] = sequence.get();
  sequence->wake();
  return *sequence;
}

OutboundSequence& OutboundSequences::open_offered(store::Outbound record) {
  record.created_at = context_.now();
  context_.journal.write(std::make_shared<const store::Outbound>(record));
  return restore(std::move(record), {});
}

OutboundSequence* OutboundSequences::latest_for(const Delivery& delivery) const {
  return pointer_in(by_scope_, scope_of(delivery));
}

OutboundSequence* OutboundSequences::current_for(const Delivery& delivery) const {
  OutboundSequence* sequence = latest_for(delivery);
  return sequence != nullptr && sequence->is_open() ? sequence : nullptr;
}

OutboundSequence& OutboundSequences::open_for(const Delivery& delivery) {
  const store::Message& message = *delivery.message();
  store::Outbound record{.id = context_.ids.next<SequenceId>(),
                         .endpoint = delivery.origin.endpoint,
                         .caller = delivery.origin.caller,
                         .scope = scope_of(delivery),
                         .http_headers = sequence_headers(message.http_headers)};
  const auto sequence = std::make_shared<OutboundSequence>(
      context_, std::move(record),
      first_proposal(delivery.endpoint(), soap::Version{message.format}));
  sequences_.emplace(sequence->id(), sequence);
  by_scope_[sequence->record().scope] = sequence.get();
  sequence->wake();
  return *sequence;
}

OutboundSequence* OutboundSequences::find(SequenceId id) const {
  return pointer_in(sequences_, id);
}

OutboundSequence* OutboundSequences::find(const Endpoint& endpoint, const std::string& caller,
                                          const std::string& identifier) const {
  if (by_identifier_.empty()) return nullptr;
  return pointer_in(by_identifier_, scoped(endpoint.name(), caller, identifier));
}

OutboundSequence* OutboundSequences::find_asking(const std::string& message_id) const {
  return pointer_in(asking_, message_id);
}

bool OutboundSequences::is_untransmitted(const Delivery& delivery) const {
  const OutboundSequence* sequence = find(delivery.progress.outbound);
  return delivery.state() == State::unacknowledged && sequence != nullptr &&
         !sequence->may_have_arrived(delivery);
}

void OutboundSequences::on_concluded(const Delivery& delivery, State state) {
  OutboundSequence* sequence = find(delivery.progress.outbound);
  if (sequence == nullptr || is_concluded(delivery.state())) return;
  // The reply to a repeat may be to an earlier copy, which fills no number of this sequence.
  sequence->release(delivery, state == State::replied && delivery.progress.redeliveries == 0);
  if (delivery.is_request()) sequence->forget_request();
}

void OutboundSequences::on_asked(OutboundSequence& sequence, const std::string& previous_message_id,
                                 const std::string& message_id) {
  asking_.erase(previous_message_id);
  asking_.emplace(message_id, &sequence);
}

void OutboundSequences::on_created(OutboundSequence& sequence, const std::string& message_id) {
  asking_.erase(message_id);
  by_identifier_[identifier_key(sequence.record())] = &sequence;
}

void OutboundSequences::remove(const OutboundSequence& sequence, const std::string& message_id) {
  const auto forget = [&](Index& index, const std::string& key) {
    if (pointer_in(index, key) == &sequence) index.erase(key);
  };
  forget(asking_, message_id);
  forget(by_scope_, sequence.record().scope);
  forget(by_identifier_, identifier_key(sequence.record()));
  sequences_.erase(sequence.id());
}

}  // namespace rmproxy::core
