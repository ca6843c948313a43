// The one way out of the core. Whatever it is given leaves only after the writes made before it.
#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "proxy/core/egress/response_queues.h"

namespace rmproxy::core {

class Outbox {
 public:
  Outbox(Runtime& runtime, ResponseQueues& queues) : runtime_(runtime), queues_(queues) {}

  void respond(ExchangeId exchange, Outgoing&& response);
  void give_ticket(ExchangeId exchange, std::string url);  // In a receipt.
  // With the next message in that response queue, if there is one.
  void answer_poll(const Endpoint& endpoint, const std::string& caller, const std::string& address,
                   ExchangeId exchange, ShownContext context = {});

  // To the endpoint's target, to a caller's address, or into that caller's response queue.
  void send(const Endpoint& endpoint, const std::string& caller, Dispatch&& dispatch);
  void probe(Transmission transmission, std::function<void(Answer&&)> on_answer);
  void on_answer(TransmissionId transmission, Answer&& answer);

  bool is_idle() const { return in_flight_.empty(); }
  bool is_idle(const Endpoint& endpoint) const;  // Probes aside.

 private:
  struct InFlight {
    std::function<void(Answer&&)> on_answer;
    Instant since;
    const Endpoint* endpoint = nullptr;
  };

  void transmit(TransmissionPtr transmission, InFlight&& in_flight,
                std::function<bool()> on_departure);

  Runtime& runtime_;
  ResponseQueues& queues_;
  std::uint64_t last_transmission_ = 0;
  std::unordered_map<TransmissionId, InFlight> in_flight_;
};

}  // namespace rmproxy::core
