// What the core asks of the world. It has no socket, clock or disk of its own.
#pragma once

#include <span>

#include "proxy/core/runtime/outgoing.h"
#include "proxy/core/runtime/settings.h"

namespace rmproxy::core {

enum class TransmissionId : std::uint64_t {};

// A request of ours.
struct Transmission {
  std::shared_ptr<const EndpointSettings> endpoint;
  Outgoing message;
  Duration timeout{};
  // Whose address it goes to, which is then no name of the target, nor gets our login. Empty toward
  // the target.
  std::string caller;
};
// It is large, so it stays where it was made until its answer has been read.
using TransmissionPtr = std::shared_ptr<Transmission>;

class Shell {
 public:
  virtual ~Shell() = default;

  virtual Instant now() = 0;
  virtual void fill_random(std::span<char> bytes) = 0;

  virtual void respond(ExchangeId exchange, Outgoing&& response) = 0;
  // Asks for Core::on_hangup(), should that caller hang up before the response.
  virtual void watch(ExchangeId exchange) = 0;
  // Asks for one Core::on_answer(), later.
  virtual void transmit(TransmissionId id, TransmissionPtr transmission) = 0;
  // Whether that endpoint's traffic goes to the log.
  virtual void trace(const std::string& /*endpoint*/, bool /*on*/) {}
};

}  // namespace rmproxy::core
