// How a delivery ends, and what its caller is then told.
//
// Promise: a fault says "not delivered" only of a message that cannot have arrived and will not be
//          sent; of any other it says "outcome unknown".
#pragma once

#include <optional>
#include <string>

#include "proxy/core/deliveries/deliveries.h"

namespace rmproxy::core {

// What a delivery's lane does for one that is not over yet.
class Queue {
 public:
  virtual ~Queue() = default;
  // Back to its place.
  virtual void requeue(Delivery& delivery) = 0;
  // It stays, and an ordered lane waits for the operator.
  virtual void stop_at(Delivery& delivery, State state, std::string cause) = 0;
  // It may have arrived, ahead of any that were passed over.
  virtual void note_overtaking(const Delivery& delivery) = 0;
};

// The sequence that has numbered a delivery.
class Carrier {
 public:
  virtual ~Carrier() = default;
  virtual bool may_have_arrived(const Delivery& delivery) const = 0;
  virtual void on_reply(const soap::Message& reply) = 0;
  // Just before `delivery` goes to that state.
  virtual void on_concluded(const Delivery& delivery, State state) = 0;
};

enum class Blame { receiver, our_crash };

class Settlement {
 public:
  struct Listeners {
    std::function<Queue*(QueueId)> queue;
    std::function<Carrier*(SequenceId)> carrier;
    // The request has just been concluded, with this reply or with none.
    std::function<void(Delivery&, std::optional<store::Message>)> tell_caller;
  };

  Settlement(Runtime& runtime, Deliveries& deliveries, Listeners listeners)
      : runtime_(runtime), deliveries_(deliveries), listeners_(std::move(listeners)) {}

  // The receiver took it and gave no reply; a request may still be waiting for one.
  void conclude_taken(Delivery& delivery, const Receipt& receipt = {});
  // The response to a request, whatever it holds.
  void conclude_answered(Delivery& request, Answer&& answer, Receipt receipt = {});
  // Its reply came as a message of its own.
  void conclude_replied(Delivery& request, Decoded&& reply);
  // A request was never sent, because the target gave that answer when asked for a sequence.
  void conclude_refused(Delivery& request, const Answer& answer, const std::string& cause);
  // It cannot be delivered: a dead letter, or a fault for a request's caller.
  void give_up(Delivery& delivery, const std::string& cause);
  // Its time is up, and no copy of it is on its way.
  void expire(Delivery& delivery);
  void fail_in_doubt(Delivery& request, const std::string& cause);
  void discard(Delivery& delivery, const std::string& cause);
  // Puts it back in its lane, flagged as a repeat.
  void repeat(Delivery& delivery, const std::string& why);
  // It may have arrived: sets it aside, repeats it, holds it or tells its caller, as its endpoint's
  // settings say.
  void resolve_doubt(Delivery& delivery, Blame blame, const std::string& cause);
  // Takes back a request whose caller has gone, if it was never transmitted and nobody can ask
  // after it.
  bool try_to_withdraw(Delivery& request);

 private:
  void conclude(Delivery& request, State state, const std::string& cause,
                std::optional<store::Message> reply = {}, const Receipt& receipt = {});

  Runtime& runtime_;
  Deliveries& deliveries_;
  Listeners listeners_;
};

// Counts one more doubt that its receiver caused, and says whether a repeat may still follow.
bool has_repeats_left(Delivery& delivery);
// How long to keep an exchange open for its answer.
Duration patience_for(const Delivery& delivery);

}  // namespace rmproxy::core
