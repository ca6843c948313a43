#include "proxy/core/source/outbound_sequences.h"

#include <algorithm>
#include <cctype>

#include "base/lookup.h"
#include "proxy/core/runtime/callers.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/core/source/sequence_scope.h"

namespace rmproxy::core {
namespace {

// One caller may offer the same identifier under two security contexts.
std::string within(const std::string& context, std::string key) {
  return context.empty() ? std::move(key) : '\n' + context + '\n' + key;
}

std::string identifier_key(const store::Outbound& record) {
  return within(record.context,
                scoped(record.endpoint, record.address.empty() ? std::string() : record.caller,
                       record.identifier));
}

rm::Proposal first_proposal(const Endpoint& endpoint, soap::Version callers_version) {
  const Policy& policy = endpoint.policy();
  rm::Proposal proposal{{policy.version.value_or(rm::Version::v1_1),
                         policy.soap.value_or(callers_version), policy.addressing},
                        endpoint.hears_from_target()};
  if (const std::optional<rm::Proposal>& agreed = endpoint.agreed) {
    proposal.dialect.rm = agreed->dialect.rm;
    proposal.dialect.addressing = agreed->dialect.addressing;
    proposal.offer = proposal.offer || agreed->offer;
  }
  return proposal;
}

}  // namespace

void OutboundSequences::enter_in_scope(OutboundSequence& sequence) {
  const std::string& scope = sequence.record().scope;
  if (is_spare(sequence.record())) {
    spares_[scope].push_back(&sequence);
  } else if (!scope.empty()) {
    OutboundSequence* replaced = std::exchange(by_scope_[scope], &sequence);
    if (replaced != nullptr && replaced->is_session()) replaced->end_session();
  }
}

OutboundSequence& OutboundSequences::restore(store::Outbound record,
                                             const store::OutboundProgress& progress) {
  const auto sequence = std::make_shared<OutboundSequence>(*this, std::move(record), progress);
  sequences_.emplace(sequence->id(), sequence);
  by_identifier_[identifier_key(sequence->record())] = sequence.get();
  by_paired_[sequence->record().paired] = sequence.get();
  enter_in_scope(*sequence);
  sequence->wake();
  return *sequence;
}

OutboundSequence& OutboundSequences::open_offered(store::Outbound record) {
  record.created_at = runtime.now();
  runtime.batcher.write(std::make_shared<const store::Outbound>(record));
  return restore(std::move(record), {});
}

OutboundSequence* OutboundSequences::latest_for(const Delivery& delivery) const {
  return pointer_in(by_scope_, scope_of(delivery));
}

OutboundSequence* OutboundSequences::current_for(const Delivery& delivery) const {
  OutboundSequence* sequence = latest_for(delivery);
  return sequence != nullptr && sequence->is_open() ? sequence : nullptr;
}

std::vector<OutboundSequence*> OutboundSequences::pool_for(const Delivery& delivery) const {
  std::vector<OutboundSequence*> pool;
  std::string scope = scope_of(delivery);
  if (OutboundSequence* first = pointer_in(by_scope_, scope)) pool.push_back(first);
  const auto spares = spares_.find(scope += spare_mark);
  if (spares != spares_.end()) {
    pool.insert(pool.end(), spares->second.begin(), spares->second.end());
  }
  std::erase_if(pool, [](const OutboundSequence* sequence) { return !sequence->is_open(); });
  return pool;
}

OutboundSequence* OutboundSequences::first_beside(const OutboundSequence& spare) const {
  const std::string& scope = spare.record().scope;
  OutboundSequence* first =
      pointer_in(by_scope_, scope.substr(0, scope.size() - spare_mark.size()));
  // Callbacks may yet come on one that looks idle.
  return first != nullptr && !first->endpoint().settings().listener ? first : nullptr;
}

OutboundSequence* OutboundSequences::lost_session_for(const Delivery& delivery) const {
  OutboundSequence* latest =
      delivery.endpoint().settings().keeps_session ? latest_for(delivery) : nullptr;
  return latest != nullptr && latest->is_lost_to(delivery) ? latest : nullptr;
}

OutboundSequence& OutboundSequences::open_for(const Delivery& delivery) {
  return open(delivery, scope_of(delivery));
}

OutboundSequence& OutboundSequences::open_spare_for(const Delivery& delivery) {
  return open(delivery, scope_of(delivery) += spare_mark);
}

OutboundSequence& OutboundSequences::open(const Delivery& delivery, std::string scope) {
  const store::Message& message = *delivery.message();
  store::Outbound record{.id = runtime.ids.next<SequenceId>(),
                         .endpoint = delivery.origin.endpoint,
                         .caller = delivery.origin.caller,
                         .scope = std::move(scope),
                         .http_headers = sequence_headers(message.http_headers)};
  const OutboundSequence* before = pointer_in(by_scope_, record.scope);
  record.inherits_loss = before != nullptr && before->is_session() && before->owes_call_a_notice();
  const auto sequence = std::make_shared<OutboundSequence>(
      *this, std::move(record), first_proposal(delivery.endpoint(), soap::Version{message.format}));
  sequences_.emplace(sequence->id(), sequence);
  enter_in_scope(*sequence);
  sequence->wake();
  return *sequence;
}

OutboundSequence* OutboundSequences::find(SequenceId id) const {
  return pointer_in(sequences_, id);
}

OutboundSequence* OutboundSequences::find(const Endpoint& endpoint, const std::string& caller,
                                          const std::string& identifier,
                                          const std::string& context) const {
  if (by_identifier_.empty()) return nullptr;
  const std::string key = scoped(endpoint.name(), caller, identifier);
  OutboundSequence* bound =
      context.empty() ? nullptr : pointer_in(by_identifier_, within(context, key));
  return bound != nullptr ? bound : pointer_in(by_identifier_, key);
}

OutboundSequence* OutboundSequences::find_paired_with(SequenceId inbound) const {
  return pointer_in(by_paired_, inbound);
}

OutboundSequence* OutboundSequences::find_asking(const std::string& message_id) const {
  return pointer_in(asking_, message_id);
}

void OutboundSequences::on_asked(OutboundSequence& sequence, const std::string& previous_message_id,
                                 const std::string& message_id) {
  asking_.erase(previous_message_id);
  asking_.emplace(message_id, &sequence);
}

void OutboundSequences::on_created(OutboundSequence& sequence, const std::string& message_id) {
  asking_.erase(message_id);
  by_paired_[sequence.record().paired] = &sequence;
  by_identifier_[identifier_key(sequence.record())] = &sequence;
}

void OutboundSequences::remove(const OutboundSequence& sequence, const std::string& message_id) {
  const auto unlist = [&](Index& index, const std::string& key) {
    if (pointer_in(index, key) == &sequence) index.erase(key);
  };
  unlist(asking_, message_id);
  unlist(by_scope_, sequence.record().scope);
  if (const auto spares = spares_.find(sequence.record().scope); spares != spares_.end()) {
    std::erase(spares->second, &sequence);
    if (spares->second.empty()) spares_.erase(spares);
  }
  by_paired_.erase(sequence.record().paired);
  unlist(by_identifier_, identifier_key(sequence.record()));
  sequences_.erase(sequence.id());
}

void OutboundSequences::forget(const Endpoint& endpoint) {
  const auto is_its = [&](const auto& entry) { return &entry.second->endpoint() == &endpoint; };
  std::erase_if(asking_, is_its);
  for (auto next = sequences_.begin(); next != sequences_.end();) {
    const auto entry = *next++;
    if (is_its(entry)) remove(*entry.second, {});
  }
}

}  // namespace rmproxy::core
