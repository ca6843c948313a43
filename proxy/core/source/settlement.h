// How a delivery ends, and what its caller is then told.
//
// Promise: a fault says "not delivered" only of a message that cannot have arrived and will not be
//          sent; of any other it says "outcome unknown".
#pragma once

#include <string>

#include "proxy/core/deliveries/deliveries.h"

namespace rmproxy::core {

// The receiver took it and gave no reply; a request may still be waiting for one.
void conclude_taken(Context& context, Delivery& delivery);
// The HTTP response to a request, whatever it holds.
void conclude_answered(Context& context, Delivery& request, Answer&& answer);
// Its reply came as a message of its own.
void conclude_replied(Context& context, Delivery& request, Decoded&& reply);
// A request was never sent, because the target gave that answer when asked for a sequence.
void conclude_refused(Context& context, Delivery& request, const Answer& answer,
                      const std::string& cause);

// It cannot be delivered: a dead letter, or a fault for a request's caller.
void give_up(Context& context, Delivery& delivery, const std::string& cause);
void fail_in_doubt(Context& context, Delivery& request, const std::string& cause);
void discard(Context& context, Delivery& delivery);

// Puts it back in its lane, flagged as a repeat.
void repeat(Context& context, Delivery& delivery, const std::string& why);
// Counts one more doubt that its receiver caused, and says whether a repeat may still follow.
bool has_repeats_left(Delivery& delivery);
// It may have arrived: sets it aside, repeats it, holds it or tells its caller, as its endpoint's
// settings say.
enum class Blame { receiver, our_crash };
void resolve_doubt(Context& context, Delivery& delivery, Blame blame, const std::string& cause);

// Takes back a request whose caller has gone, if it was never transmitted and nobody can ask
// after it.
bool try_to_withdraw(Context& context, Delivery& request);

// How long to keep an exchange open for its answer.
Duration patience_for(const Delivery& delivery);

}  // namespace rmproxy::core
