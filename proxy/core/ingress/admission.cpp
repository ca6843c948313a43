#include "proxy/core/ingress/admission.h"

#include <fmt/core.h>

#include <algorithm>

#include "proxy/core/deliveries/correlation.h"
#include "proxy/core/destination/notices.h"
#include "proxy/core/ingress/keys.h"
#include "proxy/core/ingress/sequence_control.h"
#include "proxy/core/pubsub/trail.h"
#include "proxy/core/runtime/passed_headers.h"
#include "proxy/routing/correlation_set.h"

namespace rmproxy::core {
namespace {

// What is worked out about a message before the store is asked about it.
struct Plan {
  const Operation* operation = nullptr;
  Kind kind = Kind::one_way;
  Keys keys;
  std::string correlation;
  std::string correlation_values;
  std::string problem;  // Why its correlation set cannot be started.
};

// Null if it is not one that we would send to.
const soap::EndpointReference* addressed(const std::optional<soap::EndpointReference>& reference) {
  return reference && !soap::is_anonymous(reference->address) ? &*reference : nullptr;
}

Kind kind_of(const Incoming& in, const Operation* operation, const InboundSequence* sequence) {
  if (!in.endpoint().may_be_request(operation)) return Kind::one_way;
  if (const soap::EndpointReference* reply_to = addressed(in.message().addressing.reply_to)) {
    return reply_to->address == soap::none_address ? Kind::one_way : Kind::request;
  }
  // On a sequence, a reply needs an Offer to travel on and a MessageID to relate to.
  const bool can_reply =
      sequence == nullptr || (!sequence->record().offered.empty() &&
                              (!in.spoken.message_id.empty() || operation != nullptr));
  return can_reply ? Kind::request : Kind::one_way;
}

std::optional<soap::Fault> check_reply_addresses(const Incoming& in) {
  const soap::Addressing& addressing = in.message().addressing;
  if (addressed(addressing.reply_to) != nullptr && addressing.message_id.empty()) {
    return soap::header_required(in.spoken.dialect.addressing, "MessageID");
  }
  auto fault = in.check_address(addressing.reply_to, "ReplyTo");
  return fault ? fault : in.check_address(addressing.fault_to, "FaultTo");
}

void plan_correlation(Incoming& in, Plan& plan) {
  const std::shared_ptr<const routing::CorrelationSet>& set = in.endpoint().settings().correlate;
  if (!set || plan.kind != Kind::request) return;
  in.read_properties();
  if (!set->applies_to(*in.arrival.reading)) return;
  Result<std::string> values = set->values_in(*in.arrival.reading);
  if (values) {
    plan.correlation = correlation_key(in.endpoint(), *values);
    plan.correlation_values = std::move(*values);
  } else {
    plan.problem = values.error().message;
  }
}

std::optional<std::string> reason_to_wait(const Incoming& in) {
  if (in.runtime().disk_is_low) return "the proxy's disk has less free than limits.min_free_disk";
  if (const auto& reply_to = in.message().addressing.reply_to;
      reply_to && !in.content().sequence &&
      !in.parts().response_queues.has_room_for(in.endpoint(), in.caller, reply_to->address)) {
    return "there are as many response queues as limits.max_sequences allows";
  }
  const std::size_t limit = in.endpoint().settings().max_backlog;
  if (in.endpoint().backlog() < limit) return std::nullopt;
  return fmt::format("endpoint '{}' has reached its max_backlog of {} messages",
                     in.endpoint().shown_name, limit);
}

DeliveryPtr store_message(Incoming& in, Plan& plan, store::Origin&& origin) {
  Endpoint& endpoint = in.endpoint();
  soap::Message& message = in.arrival.decoded.message;
  origin.kind = plan.kind;
  origin.caller = in.caller;
  origin.caller_message_id = in.spoken.message_id;
  origin.caller_format = static_cast<int>(in.spoken.dialect.soap);
  origin.caller_addressing =
      in.spoken.addressed ? static_cast<int>(in.spoken.dialect.addressing) : 0;
  origin.key = std::move(plan.keys.own);
  origin.digest = std::move(plan.keys.content);
  // A bare key is found as it is, which spares most callers a second index.
  if (!plan.keys.bare.empty()) origin.twin_key = std::move(plan.keys.twin);
  if (plan.problem.empty()) origin.correlation = std::move(plan.correlation);
  if (plan.kind == Kind::request) {
    if (const soap::EndpointReference* to = addressed(message.addressing.reply_to)) {
      origin.reply_address = to->address;
      origin.reply_parameters = to->parameter_headers;
    }
    if (const soap::EndpointReference* to = addressed(message.addressing.fault_to)) {
      origin.fault_address = to->address;
      origin.fault_parameters = to->parameter_headers;
    }
  }

  origin.trail = std::move(in.arrival.trail);

  const bool had_action = !message.action.empty();
  if (plan.operation != nullptr || !had_action) {
    message.action = endpoint.action_to_store(plan.operation, message);
  }
  store::Message stored = to_stored(std::move(in.arrival.decoded), std::move(in.arrival.headers));
  const Peer& peer = in.arrival.peer;
  append_header(stored.http_headers, caller_header, peer.name.empty() ? peer.address : in.caller);
  // A published message may come round legitimately; its trail keeps it from looping.
  const bool publishes = endpoint.settings().publishes;
  append(stored.http_headers, "Via:1.1 ",
         publishes ? std::string_view("rmproxy-publisher") : endpoint.via(), "\n");
  if (publishes && !had_action) {
    append_header(stored.http_headers, no_action_header, "\"\"");
  }
  ++endpoint.totals.accepted;
  DeliveryPtr delivery =
      in.parts().deliveries.create(endpoint, std::move(origin), std::move(stored));
  in.parts().deliveries.audit().note_accepted(*delivery, *delivery->message(), in.arrival);
  if (endpoint.settings().publishes) delivery->reading = std::move(in.arrival.reading);
  return delivery;
}

void answer_plain_caller(const Incoming& in, const DeliveryPtr& delivery) {
  if (in.arrival.wants_ticket && !std::exchange(delivery->progress.kept, true)) {
    in.parts().deliveries.touch(*delivery);
  }
  if (delivery->is_request() && delivery->origin.reply_address.empty() &&
      !in.arrival.wants_ticket) {
    in.parts().waiters.serve({in.arrival.exchange, in.spoken}, delivery);
    return;
  }
  in.parts().outbox.give_ticket(in.arrival.exchange, ticket_url(in.runtime().settings, *delivery));
}

// One that was withdrawn was never delivered, so sending it again is no repeat.
bool counts(const DeliveryPtr& earlier) { return earlier && earlier->state() != State::withdrawn; }

void refuse_twin(const Incoming& in) {
  ++in.endpoint().totals.duplicates;
  in.refuse({.reason = "not sent again: a message with this MessageID or Idempotency-Key and this "
                       "Body was accepted from this address under other credentials or cookies; "
                       "ask its ticket for the outcome, or give a new message a new key",
             .http_status = 409,
             .outcome = soap::Outcome::unknown});
}

void admit_plain(Incoming& in, Plan&& plan, const Earlier& found) {
  const bool repeats_bare = counts(found.bare) && found.bare->origin.digest == plan.keys.content;
  const DeliveryPtr& earlier = found.own;
  if (!counts(earlier) && (repeats_bare || counts(found.twin))) return refuse_twin(in);
  if (counts(earlier)) {
    if (earlier->origin.digest != plan.keys.content) {
      in.refuse({.reason = fmt::format("its MessageID or Idempotency-Key was used for message {}, "
                                       "which had another Body, Action or attachment; give each "
                                       "message its own",
                                       to_string(earlier->id()))});
      return;
    }
    ++in.endpoint().totals.duplicates;
    answer_plain_caller(in, earlier);
    return;
  }
  if (!plan.problem.empty()) {
    in.refuse({.reason = "not delivered: " + plan.problem});
    return;
  }
  if (std::optional<std::string> reason = reason_to_wait(in)) {
    in.refuse_for_now(std::move(*reason));
    return;
  }

  const bool withdrawable = plan.kind == Kind::request && !in.arrival.wants_ticket &&
                            addressed(in.message().addressing.reply_to) == nullptr &&
                            !in.arrival.repeat.is_idempotency_key;
  const DeliveryPtr delivery = store_message(in, plan, {.withdrawable = withdrawable});
  delivery->progress.kept = !delivery->origin.key.empty();
  in.parts().lanes.lane_for(*delivery).append(*delivery);
  answer_plain_caller(in, delivery);
}

void answer_sequenced(const Incoming& in, InboundSequence& sequence, rm::MessageNumber number,
                      Kind kind, bool wants_ack) {
  if (kind == Kind::one_way) {
    sequence.acknowledge_one_way(in.arrival.exchange, in.spoken.dialect, wants_ack);
    return;
  }
  const DeliveryId call = sequence.call(number);
  if (!sequence.record().acks_address.empty() || call == DeliveryId{}) {
    sequence.acknowledge(call == DeliveryId{} ? in.arrival.exchange : ExchangeId::none,
                         in.spoken.dialect, wants_ack);
  }
  if (call == DeliveryId{}) return;
  in.parts().deliveries.with(
      call, Deliveries::Need::record,
      [&parts = in.parts(), caller = Waiting{in.arrival.exchange, in.spoken, sequence.id()}](
          const DeliveryPtr& delivery) {
        if (delivery) {
          parts.waiters.serve(caller, delivery);
        } else {
          parts.outbox.respond(caller.exchange, receipt());
        }
      });
}

void admit_sequenced(Incoming& in, Plan&& plan) {
  const auto [sequence, is_duplicate] = check_sequence_header(in);
  if (sequence == nullptr) return;
  const rm::SequenceHeader header{.number = in.content().sequence->number,
                                  .last = in.content().sequence->last};
  const bool wants_ack = !in.content().ack_requests.empty() || header.last;
  if (is_duplicate) {
    answer_sequenced(in, *sequence, header.number, plan.kind, wants_ack);
    return;
  }
  if (!sequence->destination().fills_gap(header.number)) {
    if (std::optional<std::string> reason = reason_to_wait(in)) {
      in.refuse_for_now(std::move(*reason), sequence);
      return;
    }
  }

  OutboundSequence* offered = plan.kind == Kind::request
                                  ? in.parts().outbound.find(sequence->record().reply_sequence)
                                  : nullptr;
  const DeliveryPtr delivery =
      store_message(in, plan,
                    {.inbound = sequence->id(),
                     .inbound_number = header.number,
                     .reply_sequence = offered != nullptr ? offered->id() : SequenceId{}});
  if (offered != nullptr) offered->expect_request();
  sequence->accept(header, delivery.get());
  answer_sequenced(in, *sequence, header.number, plan.kind, wants_ack);
  // Its number is taken all the same, or the sequence would wait for it for ever.
  if (!plan.problem.empty()) in.parts().settlement.give_up(*delivery, plan.problem);
}

void refuse_as_plain(const Incoming& in) {
  const std::string reason =
      fmt::format(R"(endpoint '{}' requires WS-ReliableMessaging; send the message on a sequence, )"
                  R"(or set accept = "either")",
                  in.endpoint().shown_name);
  const rm::Dialect& dialect = in.spoken.dialect;
  if (dialect.rm == rm::Version::v1_0 || dialect.addressing == AddressingVersion::v2004_08) {
    in.refuse(soap::action_not_supported(dialect.addressing, in.message().action, reason));
  } else {
    in.refuse(rm::FaultKind::wsrm_required, {}, reason);
  }
}

void finish_admitting(Incoming& in, Plan&& plan, const Earlier& earlier) {
  if (earlier.correlated) plan.problem = conflict_over(plan.correlation_values, earlier.correlated);
  if (in.content().sequence) {
    admit_sequenced(in, std::move(plan));
  } else {
    admit_plain(in, std::move(plan), earlier);
  }
}

void admit_with_trail(Incoming&& in) {
  const std::optional<rm::SequenceHeader>& header = in.content().sequence;
  if (!header && in.endpoint().settings().accept == Accept::reliable) {
    refuse_as_plain(in);
    return;
  }
  Plan plan{.operation = in.endpoint().operation_for(in.message())};
  plan.kind = kind_of(in, plan.operation, header ? in.own_sequence(header->identifier) : nullptr);
  if (const auto fault = plan.kind == Kind::request ? check_reply_addresses(in) : std::nullopt) {
    in.refuse(*fault);
    return;
  }
  if (!header) plan.keys = keys_of(in);
  plan_correlation(in, plan);
  if (plan.keys.own.empty() && plan.correlation.empty()) {
    finish_admitting(in, std::move(plan), {});
    return;
  }
  const Recipients& parts = in.parts();
  const Keys keys = plan.keys;
  const std::string correlation = plan.correlation;
  parts.deliveries.look_up(
      keys, correlation,
      [in = std::move(in), plan = std::move(plan)](const Earlier& earlier) mutable {
        // The configuration may have been reloaded in the meantime.
        plan.operation = in.endpoint().operation_for(in.message());
        finish_admitting(in, std::move(plan), earlier);
      });
}

// The trail of a message that is being published is what its header says, and the trails of the
// deliveries that its MessageID and its RelatesTo name.
void admit_with_trails_of(std::vector<std::string> message_ids, Incoming&& in) {
  if (message_ids.empty()) return admit_with_trail(std::move(in));
  const DeliveryId id = id_in_message_id(message_ids.back()).value_or(DeliveryId{});
  Deliveries& deliveries = in.parts().deliveries;
  deliveries.with(
      id, Deliveries::Need::record,
      [message_ids = std::move(message_ids), in = std::move(in)](const DeliveryPtr& sent) mutable {
        if (sent && is_same_secret(message_id_of(*sent), message_ids.back())) {
          in.arrival.trail = merged_trails(sent->origin.trail, in.arrival.trail);
        }
        message_ids.pop_back();
        admit_with_trails_of(std::move(message_ids), std::move(in));
      });
}

}  // namespace

void admit(Incoming&& in) {
  std::vector<std::string> ours;
  if (in.endpoint().settings().publishes) {
    in.arrival.trail = merged_trails(in.arrival.trail, {});
    // Hardly any other UUID starts with a number that we have given out, so few are looked up.
    const soap::Addressing& addressing = in.message().addressing;
    for (const std::string* message_id : {&addressing.message_id, &addressing.relates_to}) {
      const std::optional<DeliveryId> id = id_in_message_id(*message_id);
      if (id && in.runtime().ids.has_issued(*id)) ours.push_back(*message_id);
    }
  }
  admit_with_trails_of(std::move(ours), std::move(in));
}

}  // namespace rmproxy::core
