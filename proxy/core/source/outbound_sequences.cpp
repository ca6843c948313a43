#include "proxy/core/source/outbound_sequences.h"

#include <algorithm>
#include <cctype>

#include "base/lookup.h"
#include "proxy/core/runtime/cookies.h"
#include "proxy/core/destination/inbound_sequences.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/secrets/redaction.h"

namespace rmproxy::core {
namespace {

constexpr std::string_view spare_mark = "\nspare";
constexpr std::string_view session_mark = " session ";

std::string identifier_key(const store::Outbound& record) {
  return scoped(record.endpoint, record.address.empty() ? std::string() : record.caller,
                record.identifier);
}

// A place proves nothing, so the name must be as hard to guess as a UUID.
bool names_a_secret_session(const store::Message& message) {
  const auto is_hex = [](unsigned char c) { return std::isxdigit(c) != 0; };
  return std::ranges::count_if(find_header(message.http_headers, session_header), is_hex) >= 32;
}

bool lends_credentials(const store::Outbound& record, const Endpoint& endpoint) {
  const bool is_shared = endpoint.settings().sequence == SequenceScope::shared;
  return std::ranges::any_of(to_headers(record.http_headers), [&](const http::Header& header) {
    return equal_ignoring_case(header.name, "Authorization") ? is_shared
                                                             : secrets::is_named_like_a_secret(header.name);
  });
}

// A sequence keeps one version of SOAP, so a caller that uses both gets two.
std::string scope_of(const Delivery& delivery) {
  const EndpointSettings& settings = delivery.endpoint().settings();
  const store::Origin& origin = delivery.origin;
  const std::string format =
      settings.policy.soap ? std::string() : std::to_string(delivery.message()->format);
  if (settings.sequence == SequenceScope::shared) return scoped(origin.endpoint, {}, format);
  // A caller's own sequence is its session.
  if (settings.keeps_session && origin.inbound != SequenceId{} && origin.source.empty()) {
    return scoped(origin.endpoint, origin.caller,
                  format + std::string(session_mark) + to_string(origin.inbound));
  }
  // One that it names outlasts its credentials.
  const std::string session = session_named_in(*delivery.message());
  const bool outlasts = settings.keeps_session && names_a_secret_session(*delivery.message());
  const std::string place(outlasts ? place_of(origin.caller) : "");
  return scoped(origin.endpoint, place.empty() ? origin.caller : place, format + session);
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

std::string session_named_in(const store::Message& message) {
  const std::string_view name = trim(find_header(message.http_headers, session_header));
  return name.empty() ? std::string() : std::string(session_mark) + digest_of(name);
}

bool is_spare(const store::Outbound& record) { return record.scope.ends_with(spare_mark); }

bool keep_cookies(store::Outbound& record, const Endpoint& endpoint, const Answer& answer,
                  bool has_changed_credentials) {
  if (http::find(answer.response.headers, "Set-Cookie").empty()) return false;
  Clients clients = Clients::several;
  if (record.scope.empty() || record.scope.find(session_mark) != std::string::npos ||
      endpoint.settings().sequence == SequenceScope::per_exchange) {
    clients = Clients::one;
  } else if (has_changed_credentials || lends_credentials(record, endpoint)) {
    clients = Clients::several_with_ones_credentials;
  }
  return keep_own_cookies(record.cookies, answer.response.headers,
                          find_header(record.http_headers, "Cookie"), clients);
}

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
  const auto sequence = std::make_shared<OutboundSequence>(context_, std::move(record), progress);
  sequences_.emplace(sequence->id(), sequence);
  by_identifier_[identifier_key(sequence->record())] = sequence.get();
  by_paired_[sequence->record().paired] = sequence.get();
  enter_in_scope(*sequence);
  sequence->wake();
  return *sequence;
}

OutboundSequence& OutboundSequences::open_offered(store::Outbound record) {
  record.created_at = context_.now();
  context_.batcher.write(std::make_shared<const store::Outbound>(record));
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
  store::Outbound record{.id = context_.ids.next<SequenceId>(),
                         .endpoint = delivery.origin.endpoint,
                         .caller = delivery.origin.caller,
                         .scope = std::move(scope),
                         .http_headers = sequence_headers(message.http_headers)};
  const OutboundSequence* before = pointer_in(by_scope_, record.scope);
  record.inherits_loss = before != nullptr && before->is_session() && before->owes_call_a_notice();
  const auto sequence = std::make_shared<OutboundSequence>(
      context_, std::move(record),
      first_proposal(delivery.endpoint(), soap::Version{message.format}));
  sequences_.emplace(sequence->id(), sequence);
  enter_in_scope(*sequence);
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

OutboundSequence* OutboundSequences::find_paired_with(SequenceId inbound) const {
  return pointer_in(by_paired_, inbound);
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
  const bool has_arrived = state == State::replied && delivery.progress.redeliveries == 0;
  sequence->release(delivery, has_arrived ? Ending::arrived : Ending::taken_back);
  if (delivery.is_request()) sequence->forget_request();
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
