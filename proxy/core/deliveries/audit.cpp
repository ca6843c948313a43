#include "proxy/core/deliveries/audit.h"

#include "proxy/core/runtime/callers.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/routing/properties.h"
#include "proxy/secrets/redaction.h"

namespace rmproxy::core {
namespace {

using AuditEvent = store::audit::Event;
using AuditField = store::audit::Field;

const routing::Reading* reading_in(const Evidence& evidence) {
  return evidence.more ? evidence.more->reading.get() : nullptr;
}

}  // namespace

store::audit::Draft& Audit::begin(AuditEvent event, const store::Delivery* delivery) {
  if (draft_.is_empty()) {
    block_ = runtime_.ids.next<store::AuditBlockId>();
    runtime_.batcher.touch(*this);
  }
  draft_.begin(event, runtime_.now());
  if (delivery == nullptr) return draft_;
  const store::DeliveryId original{static_cast<std::int64_t>(delivery->origin.message)};
  if (original != delivery->progress.id) draft_.id(AuditField::original, original);
  return draft_.id(AuditField::message, delivery->progress.id)
      .number(AuditField::kind, delivery->origin.kind)
      .text(AuditField::endpoint, delivery->origin.endpoint);
}

void Audit::begin_acceptance(const store::Delivery& delivery, const store::Message& message,
                             const Evidence& evidence) {
  const store::Origin& origin = delivery.origin;
  begin(AuditEvent::accepted, &delivery)
      .text(AuditField::caller, identity_of(origin.caller))
      .text(AuditField::caller_message_id, origin.caller_message_id)
      .text(AuditField::action, message.action)
      .number(AuditField::size, origin.size);
  for_each_header(message.http_headers, [&](std::string_view name, std::string_view value) {
    if (equal_ignoring_case(name, idempotency_header)) draft_.text(AuditField::key, value);
    if (equal_ignoring_case(name, "traceparent")) draft_.text(AuditField::traceparent, value);
  });
  add_digests(evidence);
  add_properties(reading_in(evidence), nullptr);
}

void Audit::note_accepted(const store::Delivery& delivery, const store::Message& message,
                          const Arrival& arrival) {
  if (!is_enabled()) return;
  begin_acceptance(delivery, message, arrival.decoded.evidence);
  add_properties(arrival.reading.get(), reading_in(arrival.decoded.evidence));
  draft_.text(AuditField::address, arrival.peer.address);
  if (const auto& sequence = arrival.decoded.content.sequence) {
    draft_.text(AuditField::sequence, sequence->identifier)
        .number(AuditField::number, sequence->number);
  }
}

void Audit::note_resent(const store::Delivery& delivery, const store::Message& message,
                        const Evidence& evidence, store::DeliveryId old) {
  if (!is_enabled()) return;
  begin_acceptance(delivery, message, evidence);
  draft_.number(AuditField::resent_from, old);
}

void Audit::note_outcome(const store::Delivery& delivery, const Endpoint& endpoint,
                         const Receipt& receipt) {
  const auto& [progress, origin] = delivery;
  const bool is_reply = origin.kind == store::Kind::reply;
  const bool is_delivered = progress.state == store::State::delivered;
  // The outcome of its request tells all that is known of such a reply.
  if (!is_enabled() || (is_reply && is_delivered && origin.reply_address.empty())) return;

  begin(AuditEvent::outcome, &delivery)
      .number(AuditField::state, progress.state)
      .number(AuditField::attempts, progress.attempts)
      .number(AuditField::redeliveries, progress.redeliveries)
      .number(AuditField::status, receipt.status);
  const Url* target = receipt.target ? receipt.target : endpoint.settings().target.get();
  if (is_reply) {
    draft_.text(AuditField::caller_message_id, origin.caller_message_id);
    add_url(origin.reply_address);
  } else if (progress.attempts > 0 && target != nullptr) {
    add_url(target->text);
  }
  draft_.text(AuditField::message_secret, message_secret_of(delivery));
  if (!receipt.sequence.empty()) {
    draft_.text(AuditField::sequence, receipt.sequence)
        .number(AuditField::number, progress.outbound_number);
  }
  if (receipt.reply != nullptr) add_digests(*receipt.reply);
  // After a success, the cause is that of some earlier setback.
  const bool went_well = is_delivered || progress.state == store::State::awaiting_reply ||
                         (progress.state == store::State::replied && receipt.status < 300);
  if (!went_well) {
    draft_.text(AuditField::cause,
                secrets::redacted_urls(progress.cause, runtime_.settings.secrecy));
  }
}

void Audit::note_action(std::string_view by, std::string_view deed, std::string_view endpoint,
                        const store::Delivery* delivery) {
  if (!is_enabled()) return;
  begin(AuditEvent::action, delivery)
      .text(AuditField::operator_name, by)
      .text(AuditField::deed, deed);
  if (delivery == nullptr) draft_.text(AuditField::endpoint, endpoint);
}

void Audit::add_digests(const Evidence& evidence) {
  if (evidence.body) draft_.text(AuditField::body_digest, bytes_of(*evidence.body));
  if (!evidence.more) return;
  for (const Sha256& digest : evidence.more->attachments) {
    draft_.text(AuditField::attachment_digest, bytes_of(digest));
  }
}

void Audit::add_properties(const routing::Reading* reading, const routing::Reading* known) {
  if (reading == nullptr) return;
  for (const auto& [name, value] : reading->properties) {
    if (!value || (known != nullptr && known->find(name) != nullptr)) continue;
    if (!runtime_.settings.secrecy.covers(name)) {
      draft_.text(AuditField::property, name + '=' + *value);
    }
  }
}

void Audit::add_url(std::string_view url) {
  if (url.find('?') == std::string_view::npos) {
    draft_.text(AuditField::url, url);
  } else {
    draft_.text(AuditField::url, secrets::redacted_urls(url, runtime_.settings.secrecy));
  }
}

void Audit::save(std::vector<store::Write>& writes) { writes.emplace_back(draft_.take(block_)); }

}  // namespace rmproxy::core
