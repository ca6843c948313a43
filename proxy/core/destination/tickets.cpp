#include "proxy/core/destination/tickets.h"

#include "proxy/core/deliveries/history.h"
#include "proxy/core/destination/replies.h"

namespace rmproxy::core {
namespace {

using TicketOutcome = TicketStatus::Outcome;

TicketOutcome outcome_of(const Delivery& delivery) {
  if (!is_concluded(delivery.state())) return TicketOutcome::pending;
  if (delivery.state() == State::delivered) return TicketOutcome::delivered;
  if (delivery.state() == State::replied) return TicketOutcome::replied;
  return is_certainly_undelivered(delivery) ? TicketOutcome::not_delivered : TicketOutcome::unknown;
}

TicketStatus status_of(const Context& context, const Delivery& delivery, const Delivery* reply) {
  TicketStatus status{.endpoint = delivery.entrance().name(),
                      .caller = delivery.origin.caller,
                      .id = delivery.id(),
                      .state = delivery.state(),
                      .outcome = outcome_of(delivery),
                      .cause = delivery.progress.cause};
  if (delivery.state() == State::unmatched) status.cause = "no subscription takes it";
  if (status.outcome == TicketOutcome::pending || status.outcome == TicketOutcome::delivered)
    return status;
  const CallerDialect spoken = dialect_spoken_by(delivery.origin);
  status.response = reply != nullptr && reply->message() ? plain_response(spoken, *reply->message())
                                                         : plain_response(context, spoken, delivery);
  if (reply != nullptr) status.reply = reply->id();
  status.wants_inlining = reply != nullptr && reply->message() && needs_inlining(*reply->message());
  return status;
}

// Of a one-way message's deliveries to several subscribers, the one that has got least far.
DeliveryPtr least_settled(Context& context, DeliveryPtr least, std::vector<store::Delivery> rows) {
  const auto rank = [](const Delivery& delivery) {
    const TicketOutcome outcome = outcome_of(delivery);
    return outcome == TicketOutcome::pending ? 0 : outcome == TicketOutcome::delivered ? 2 : 1;
  };
  for (store::Delivery& row : rows) {
    DeliveryPtr other = context.deliveries->adopt({std::move(row)});
    if (rank(*other) < rank(*least)) least = std::move(other);
  }
  return least;
}

}  // namespace

void look_up_ticket(Context& context, const std::string& ticket,
                    std::function<void(std::optional<TicketStatus>)> use) {
  const auto tell = [&context, use = std::move(use)](std::optional<TicketStatus> status) {
    context.batcher.then([use, status = std::move(status)] { use(status); });
  };
  const auto on_delivery = [&context, ticket, tell](const DeliveryPtr& delivery) {
    if (!delivery || !is_same_secret(ticket_of(*delivery), ticket)) {
      tell(std::nullopt);
    } else if (delivery->origin.shared && !delivery->is_request()) {
      context.batcher.read(
          [body = delivery->origin.message](store::Reader& reader) { return reader.sharing(body); },
          [&context, delivery, tell](std::vector<store::Delivery> rows) {
            tell(status_of(context, *least_settled(context, delivery, std::move(rows)), nullptr));
          });
    } else if (delivery->progress.reply == DeliveryId{}) {
      tell(status_of(context, *delivery, nullptr));
    } else {
      context.deliveries->with(delivery->progress.reply, Deliveries::Need::message,
                               [&context, delivery, tell](const DeliveryPtr& reply) {
                                 tell(status_of(context, *delivery, reply.get()));
                               });
    }
  };
  context.deliveries->with(id_in_ticket(ticket).value_or(DeliveryId{}), Deliveries::Need::record,
                           on_delivery);
}

void note_collected(Context& context, const TicketStatus& status) {
  if (status.reply == DeliveryId{}) return;
  context.deliveries->with(status.reply, Deliveries::Need::record,
                           [&context](const DeliveryPtr& reply) {
                             if (reply && is_final(reply->state()))
                               context.history->on_collected(*reply);
                           });
}

}  // namespace rmproxy::core
