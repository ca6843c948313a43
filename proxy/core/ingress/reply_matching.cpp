#include "proxy/core/ingress/reply_matching.h"

#include <fmt/core.h>

#include "proxy/core/deliveries/correlation.h"
#include "proxy/core/ingress/sequence_control.h"
#include "proxy/core/ingress/target_messages.h"
#include "proxy/core/runtime/names.h"
#include "proxy/routing/correlation_set.h"
#include "proxy/soap/xop.h"

namespace rmproxy::core {
namespace {

// What even the target may leave unasked is bounded.
constexpr std::uint64_t max_unmatched = 10'000;

struct ReplyMatch {
  DeliveryPtr request;
  bool by_relates_to = false;
  std::string looked_for;
};

bool can_be_answered(const Delivery& request) {
  const State state = request.state();
  return request.is_request() && request.progress.attempts > 0 &&
         (!is_concluded(state) || state == State::in_doubt);
}

void keep_unmatched(Incoming& in, const ReplyMatch& match) {
  std::string cause = "it matches no open request: " + match.looked_for;
  if (match.request) {
    cause += fmt::format("; message {} fits, but is {}", to_string(match.request->id()),
                         name_of(match.request->state()));
  }
  if (in.message().addressing.relates_to.empty() && !in.endpoint().settings().correlate) {
    cause += "; if the target starts messages of its own, set callback_target";
  }
  Deliveries& deliveries = in.parts().deliveries;
  const DeliveryPtr reply =
      deliveries.create(in.endpoint(),
                        {.kind = Kind::reply,
                         .caller = in.arrival.peer.address,
                         .caller_message_id = in.spoken.message_id,
                         .caller_format = static_cast<int>(in.spoken.dialect.soap)},
                        to_stored(std::move(in.arrival.decoded)));
  deliveries.audit().note_accepted(*reply, *reply->message(), in.arrival);
  deliveries.set_aside(*reply, State::unmatched, std::move(cause));
}

bool has_room_for(const Incoming& in, const Endpoint* listener) {
  if (in.runtime().disk_is_low) return false;
  return listener != nullptr ? listener->backlog() < listener->settings().max_backlog
                             : in.endpoint().count(State::unmatched) < max_unmatched;
}

void take_reply(Incoming& in, const ReplyMatch& match) {
  const bool is_match = match.request && can_be_answered(*match.request);
  const std::optional<rm::SequenceHeader> header = in.content().sequence;
  const bool wants_ack = !in.content().ack_requests.empty();

  // A reply that we were waiting for is taken even if its sequence has since timed out.
  const InboundSequence* known = header ? in.own_sequence(header->identifier) : nullptr;
  SequenceCheck check;
  if (header && !(is_match && (known == nullptr || known->is_terminated()))) {
    check = check_sequence_header(in);
    if (check.sequence == nullptr) return;
  }

  Endpoint* listener = listener_for(in);
  DeliveryPtr for_listener;
  if (check.is_duplicate) {
    // It was taken the first time.
  } else if (is_match) {
    in.parts().settlement.conclude_replied(*match.request, std::move(in.arrival.decoded));
  } else if (match.by_relates_to && match.request->state() == State::replied) {
    ++in.endpoint().totals.duplicates;
  } else if (check.sequence == nullptr && !match.by_relates_to &&
             in.refuse_stranger("leave a reply that matches no open request")) {
    return;
  } else if (in.arrival.exchange != ExchangeId::none && !has_room_for(in, listener)) {
    in.refuse_for_now("it matches no open request, and there is no room to keep it");
    return;
  } else if (listener != nullptr) {
    for_listener = store_for_listener(in, *listener, check.sequence);
  } else {
    keep_unmatched(in, match);
  }

  if (check.sequence == nullptr) {
    in.respond(receipt());
    return;
  }
  if (!check.is_duplicate) check.sequence->accept(*header, for_listener.get());
  check.sequence->acknowledge(in.arrival.exchange, in.spoken.dialect, wants_ack || header->last);
}

// What becomes of an MTOM reply depends on the form of its request, which may be on disk alone.
void take_reply_to_request(Incoming in, ReplyMatch match) {
  if (!match.request || !soap::is_mtom(in.message().payload.multipart_type))
    return take_reply(in, match);
  Deliveries& deliveries = in.parts().deliveries;
  const DeliveryId id = match.request->id();
  deliveries.with(id, Deliveries::Need::message,
                  [in = std::move(in), match = std::move(match)](
                      const DeliveryPtr& /*request*/) mutable { take_reply(in, match); });
}

void match_by_correlation(Incoming in, ReplyMatch match) {
  const std::shared_ptr<const routing::CorrelationSet>& set = in.endpoint().settings().correlate;
  if (!set) {
    take_reply(in, match);
    return;
  }
  const InboundSequence* sequence =
      in.content().sequence ? in.own_sequence(in.content().sequence->identifier) : nullptr;
  const bool knows_our_offer =
      sequence != nullptr && sequence->record().role == store::InboundRole::offered_replies;
  // Values such as an order number are easy to guess, so they prove nothing about the sender.
  if (!knows_our_offer && in.refuse_stranger("answer by correlation set")) return;
  in.read_properties();
  const Result<std::string> values = set->values_in(*in.arrival.reading);
  match.looked_for += "; " + (values ? *values : values.error().message);
  if (!values) {
    take_reply(in, match);
    return;
  }
  const Recipients& parts = in.parts();
  const std::string key = correlation_key(in.endpoint(), *values);
  parts.deliveries.look_up(
      {}, key, [in = std::move(in), match = std::move(match)](const Earlier& earlier) mutable {
        match.request = earlier.correlated;
        take_reply_to_request(std::move(in), std::move(match));
      });
}

}  // namespace

void match_reply(Incoming in) {
  const std::string relates_to = in.message().addressing.relates_to;
  ReplyMatch match{.looked_for =
                       relates_to.empty() ? "it has no RelatesTo" : "RelatesTo " + relates_to};
  const std::optional<DeliveryId> id = id_in_message_id(relates_to);
  if (!id) {
    match_by_correlation(std::move(in), std::move(match));
    return;
  }
  const Recipients& parts = in.parts();
  parts.deliveries.with(
      *id, Deliveries::Need::record,
      [in = std::move(in), match = std::move(match),
       relates_to](const DeliveryPtr& request) mutable {
        if (request && &request->endpoint() == &in.endpoint() &&
            is_same_secret(message_id_of(*request), relates_to)) {
          take_reply_to_request(std::move(in), {request, true, std::move(match.looked_for)});
        } else {
          match_by_correlation(std::move(in), std::move(match));
        }
      });
}

}  // namespace rmproxy::core
