// What follows from an answer to a message, over a plain hop or on a sequence.
#pragma once

#include "proxy/core/runtime/incoming_messages.h"

namespace rmproxy::core {

enum class Consequence {
  tell_caller,
  taken,
  give_up,
  weigh,    // Against how other messages fare. See trial.h.
  unclear,  // It may have run, or the service may be down.
  send_again,
};

// `has_arrived` is known only from an acknowledgement or a numbered reply.
inline Consequence consequence_of(const Outcome& outcome, bool is_for_caller,
                                  bool has_arrived = false) {
  if (is_for_caller) return Consequence::tell_caller;
  if (outcome.is_taken()) return Consequence::taken;
  if (outcome.is_against_message() || (outcome.is_refusal() && has_arrived)) {
    return Consequence::give_up;
  }
  if (outcome.check == Outcome::Check::other_messages && !has_arrived) return Consequence::weigh;
  const bool is_unclear =
      outcome.kind == Outcome::Kind::in_doubt || outcome.check == Outcome::Check::probe;
  return is_unclear ? Consequence::unclear : Consequence::send_again;
}

}  // namespace rmproxy::core
