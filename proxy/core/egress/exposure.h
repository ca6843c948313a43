// Bounds the messages that a failing service can leave in doubt.
//
// Promise: in an hour with no success, at most ten more are at stake than were on their way at the
//          last success. The first few go at once, and each further one after a longer pause.
#pragma once

#include <cstddef>

#include "base/time.h"
#include "proxy/core/runtime/incoming_messages.h"

namespace rmproxy::core {

class Exposure {
 public:
  std::size_t in_flight() const { return in_flight_; }
  Instant last_sent() const { return last_sent_; }
  // When one more message may go, given what the last probe found and whether its lane has just
  // had a failure.
  Instant next_at(Presence presence, bool follows_failure, Instant now) const;

  void on_sent(Presence presence, Instant now);
  void on_answer(bool is_success, Instant now);
  void on_doubt(bool follows_failure);
  // A probe has found the service up, and the one before did not.
  void on_return() { has_returned_ = true; }
  // The service is known to work, or an operator says to try.
  void forgive();

 private:
  std::size_t proven(Instant now) const;

  std::size_t in_flight_ = 0;
  std::size_t proven_ = 0;  // How many were on their way at a recent success.
  Instant proven_at_{};
  bool has_failed_ = false;  // All below are since the last success.
  std::size_t doubts_ = 0;
  std::size_t further_doubts_ = 0;  // Those of them that followed a failure in the same lane.
  unsigned sent_against_probe_ = 0;
  bool has_returned_ = false;
  Instant last_sent_{};
};

}  // namespace rmproxy::core
