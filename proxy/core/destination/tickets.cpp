#include "proxy/core/destination/tickets.h"

#include "proxy/core/destination/notices.h"
#include "proxy/core/runtime/callers.h"

namespace rmproxy::core {
namespace {

using TicketOutcome = TicketStatus::Outcome;

TicketOutcome outcome_of(const Delivery& delivery) {
  if (!is_concluded(delivery.state())) return TicketOutcome::pending;
  if (delivery.state() == State::delivered) return TicketOutcome::delivered;
  if (delivery.state() == State::replied) return TicketOutcome::replied;
  return is_certainly_undelivered(delivery) ? TicketOutcome::not_delivered : TicketOutcome::unknown;
}

TicketStatus status_of(const Settings& settings, const Delivery& delivery, const Delivery* reply) {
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
  status.response = reply != nullptr && reply->message() ? response_in(spoken, reply->message())
                                                         : notice_about(settings, spoken, delivery);
  if (reply != nullptr) status.reply = reply->id();
  return status;
}

// Of a one-way message's deliveries to several subscribers, the one that has got least far.
DeliveryPtr least_settled(Deliveries& deliveries, DeliveryPtr least,
                          std::vector<store::Delivery> rows) {
  const auto rank = [](const Delivery& delivery) {
    const TicketOutcome outcome = outcome_of(delivery);
    return outcome == TicketOutcome::pending ? 0 : outcome == TicketOutcome::delivered ? 2 : 1;
  };
  for (store::Delivery& row : rows) {
    DeliveryPtr other = deliveries.adopt({std::move(row)});
    if (rank(*other) < rank(*least)) least = std::move(other);
  }
  return least;
}

}  // namespace

void Tickets::look_up(const std::string& ticket,
                      std::function<void(std::optional<TicketStatus>)> use) const {
  const auto tell = [this, use = std::move(use)](std::optional<TicketStatus> status) {
    runtime.batcher.then([use, status = std::move(status)] { use(status); });
  };
  const auto on_delivery = [this, ticket, tell](const DeliveryPtr& delivery) {
    if (!delivery || !is_same_secret(ticket_of(*delivery), ticket)) {
      tell(std::nullopt);
    } else if (delivery->origin.shared && !delivery->is_request()) {
      runtime.batcher.read(
          [body = delivery->origin.message](store::Reader& reader) { return reader.sharing(body); },
          [this, delivery, tell](std::vector<store::Delivery> rows) {
            tell(status_of(runtime.settings, *least_settled(deliveries, delivery, std::move(rows)),
                           nullptr));
          });
    } else if (delivery->progress.reply == DeliveryId{}) {
      tell(status_of(runtime.settings, *delivery, nullptr));
    } else {
      deliveries.with(delivery->progress.reply, Deliveries::Need::message,
                      [this, delivery, tell](const DeliveryPtr& reply) {
                        tell(status_of(runtime.settings, *delivery, reply.get()));
                      });
    }
  };
  deliveries.with(id_in_ticket(ticket).value_or(DeliveryId{}), Deliveries::Need::record,
                  on_delivery);
}

bool Tickets::is_for(const TicketStatus& status, const Peer& peer) const {
  return may_be_same_caller(status.caller, runtime.ids.caller_of(peer));
}

void Tickets::note_collected(const TicketStatus& status) const {
  if (status.reply == DeliveryId{}) return;
  deliveries.with(status.reply, Deliveries::Need::record, [this](const DeliveryPtr& reply) {
    if (reply && is_final(reply->state())) history.on_collected(*reply);
  });
}

}  // namespace rmproxy::core
