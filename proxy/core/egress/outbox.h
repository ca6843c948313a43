// The one way out of the core. Whatever it is given leaves only after the writes made before it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "proxy/channel/addressees.h"
#include "proxy/core/runtime/runtime.h"
#include "proxy/core/runtime/outgoing.h"
#include "proxy/core/egress/service.h"
#include "proxy/channel/trace.h"

namespace rmproxy::core {

struct Dispatch {
  Outgoing message;
  Duration timeout{30'000};
  // Called when it really leaves, which from a mailbox may be much later; there, false takes it
  // back.
  std::function<bool()> on_departure;
  std::function<void(Answer&&)> on_answer;  // Unset if it is sent once, come what may.
  Turn turn;                                // Ended just before on_answer, if it has one.
};

class Outbox {
 public:
  explicit Outbox(Context& context) : trace(context.settings.secrecy), context_(context) {}

  void respond(ExchangeId exchange, http::Response response);
  void respond(ExchangeId exchange, Outgoing&& message) {
    respond(exchange, to_response(std::move(message)));
  }

  // To the endpoint's target, to a caller's address, or into that caller's mailbox.
  void send(const Endpoint& endpoint, const std::string& caller, Dispatch&& dispatch);

  // A request that is complete, and is no message.
  void transmit(http::Request request, std::function<void(Answer&&)> on_answer);

  void on_answer(TransmissionId transmission, Answer&& answer);
  bool is_idle() const { return in_flight_.empty(); }
  bool is_idle(const Endpoint& endpoint) const;  // Probes aside.

  Trace trace;

 private:
  // Of a message to a target that has two candidates for its wsa:To.
  struct Guess {
    std::string endpoint;
    std::string to;
    std::string other_to;
    std::optional<http::Request> other_request;  // The same message, with that as its wsa:To.
  };

  struct InFlight {
    std::function<void(Answer&&)> on_answer;
    Turn turn;
    Instant since;
    bool has_our_token = false;
    std::unique_ptr<Guess> guess;
    const Endpoint* endpoint = nullptr;
    http::Headers sent_headers;  // With the body, to tell which secrets a fault repeats.
    Chunks sent_body;
  };

  void send_to_target(const Endpoint& endpoint, Dispatch&& dispatch);
  void send_to_address(const Endpoint& endpoint, const std::string& caller, Dispatch&& dispatch);
  // Whether the message went again, to the other addressee.
  bool try_other_addressee(InFlight& in_flight, const Answer& answer);
  void transmit(http::Request&& request, InFlight&& in_flight, std::function<bool()> on_departure);

  Context& context_;
  Addressees addressees_;
  std::uint64_t last_transmission_ = 0;
  std::unordered_map<TransmissionId, InFlight> in_flight_;
};

}  // namespace rmproxy::core
