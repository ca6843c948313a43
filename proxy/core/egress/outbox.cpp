#include "proxy/core/egress/outbox.h"

#include <algorithm>

namespace rmproxy::core {

void Outbox::respond(ExchangeId exchange, Outgoing&& response) {
  if (exchange == ExchangeId::none) return;
  // Held by a pointer, as it is slow to move.
  runtime_.batcher.then([this, exchange, held = std::make_shared<Outgoing>(std::move(response))] {
    runtime_.shell.respond(exchange, std::move(*held));
  });
}

void Outbox::give_ticket(ExchangeId exchange, std::string url) {
  if (exchange == ExchangeId::none) return;
  runtime_.batcher.then([this, exchange, url = std::move(url)]() mutable {
    runtime_.shell.respond(exchange, {.ticket_url = std::move(url)});
  });
}

void Outbox::answer_poll(const Endpoint& endpoint, const std::string& caller,
                         const std::string& address, ExchangeId exchange, ShownContext context) {
  Dispatch taken = queues_.take(endpoint, caller, address, context).value_or(Dispatch{receipt()});
  respond(exchange, std::move(taken.message));
  if (!taken.on_answer) return;
  runtime_.batcher.then(
      [on_answer = std::move(taken.on_answer)] { on_answer({.is_empty = true}); });
}

void Outbox::send(const Endpoint& endpoint, const std::string& caller, Dispatch&& dispatch) {
  if (soap::kind_of(dispatch.message.to.address) == soap::AddressKind::mailbox) {
    return queues_.deposit(endpoint, caller, std::move(dispatch));
  }
  std::string addressee = dispatch.message.to.address.empty() ? std::string() : caller;
  transmit(std::make_shared<Transmission>(endpoint.shared_settings(), std::move(dispatch.message),
                                          dispatch.timeout, std::move(addressee)),
           {std::move(dispatch.on_answer), runtime_.now(), &endpoint},
           std::move(dispatch.on_departure));
}

void Outbox::probe(Transmission transmission, std::function<void(Answer&&)> on_answer) {
  transmit(std::make_shared<Transmission>(std::move(transmission)),
           {std::move(on_answer), runtime_.now()}, {});
}

void Outbox::transmit(TransmissionPtr transmission, InFlight&& in_flight,
                      std::function<bool()> on_departure) {
  const TransmissionId id{++last_transmission_};
  in_flight_.emplace(id, std::move(in_flight));
  runtime_.batcher.then([this, id, transmission = std::move(transmission),
                         on_departure = std::move(on_departure)]() mutable {
    if (on_departure) on_departure();
    runtime_.shell.transmit(id, std::move(transmission));
  });
}

void Outbox::on_answer(TransmissionId transmission, Answer&& answer) {
  const auto entry = in_flight_.extract(transmission);
  if (!entry || !entry.mapped().on_answer) return;
  answer.took = runtime_.now() - entry.mapped().since;
  entry.mapped().on_answer(std::move(answer));
}

bool Outbox::is_idle(const Endpoint& endpoint) const {
  return std::ranges::none_of(
      in_flight_, [&](const auto& entry) { return entry.second.endpoint == &endpoint; });
}

}  // namespace rmproxy::core
