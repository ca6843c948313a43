// The deliveries that are in memory, and the one place where a delivery's state changes.
//
// Promise: there is at most one object for an id, so a row that is read while its delivery is in
//          use never overrides it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "proxy/core/deliveries/audit.h"
#include "proxy/core/deliveries/refusals.h"
#include "proxy/core/runtime/runtime.h"
#include "store/database.h"

namespace rmproxy::core {

using store::DeliveryId;
using store::Kind;
using store::QueueId;
using store::SequenceId;
using store::State;

constexpr bool is_final(State state) {
  return state == State::delivered || state == State::replied || state == State::withdrawn ||
         state == State::discarded;
}

// Whether the proxy has nothing more to do for it, unless an operator steps in.
constexpr bool is_concluded(State state) {
  return is_final(state) || state == State::in_doubt || state == State::dead ||
         state == State::unmatched || state == State::expired;
}

class Deliveries;

class Delivery final : public store::Delivery,
                       public Persistent,
                       public std::enable_shared_from_this<Delivery> {
 public:
  Delivery(Deliveries& registry, Endpoint& endpoint, store::Progress&& progress,
           store::Origin&& origin, bool stored);
  Delivery(const Delivery&) = delete;
  Delivery& operator=(const Delivery&) = delete;
  ~Delivery() override;

  DeliveryId id() const { return progress.id; }
  State state() const { return progress.state; }
  bool is_request() const { return origin.kind == Kind::request; }
  Endpoint& endpoint() const { return *endpoint_; }
  Endpoint& entrance() const;  // Where its caller sent it: once routed, no longer its endpoint.

  // Null unless it is in memory.
  const MessagePtr& message() const { return message_; }
  void set_message(MessagePtr message);

  // With the id that it keeps for life. Its message must be in memory.
  Outgoing as_outgoing(const rm::Dialect& dialect) const;
  void save(std::vector<store::Write>& writes) override;

  Refusals refusals;
  bool is_awaited = false;  // A caller holds a connection open for its reply.
  bool is_suspect = false;  // A trial that is under way has passed it over.
  // Of one that has just been published, so that routing need not read its body again.
  std::shared_ptr<const routing::Reading> reading;

 private:
  friend class Deliveries;

  Deliveries& registry_;
  Endpoint* endpoint_;
  MessagePtr message_;
  bool stored_;
};

using DeliveryPtr = std::shared_ptr<Delivery>;

// Digests of a caller's key. Any may be empty.
struct Keys {
  std::string own;   // With all of its credentials.
  std::string bare;  // As it would be with none, if it has some.
  std::string twin;  // With its content, and whatever its credentials.
  std::string content;
};

// The newest delivery that each key found, and a correlation.
struct Earlier {
  DeliveryPtr own;
  DeliveryPtr bare;
  DeliveryPtr twin;
  DeliveryPtr correlated;
};

class Deliveries {
 public:
  // `before_move` is told of each that is about to leave its queue for another.
  Deliveries(Runtime& runtime, std::function<void(const Delivery&, QueueId to)> before_move)
      : runtime_(runtime), before_move_(std::move(before_move)) {}

  // Stores the message and a queued delivery of it, which is in no queue yet.
  DeliveryPtr create(Endpoint& endpoint, store::Origin&& origin, store::Message&& message);
  // One more queued delivery, at the same endpoint, of the message that `origin` names.
  DeliveryPtr copy(const Delivery& original, store::Origin&& origin);
  // Gives it to `endpoint`, and stores it anew with whatever was changed in its origin.
  void transfer(Delivery& delivery, Endpoint& endpoint, std::string correlation);
  // The object for a row that was read. A damaged one comes back as a dead letter.
  DeliveryPtr adopt(store::Loaded loaded);
  DeliveryPtr in_memory(DeliveryId id) const;
  bool has_any_in_memory(const Endpoint& endpoint) const;
  // The store is older than what a partner has seen. Tells the operator, and flags all that has
  // been waiting since the start as a possible repeat.
  void note_going_back(Endpoint& endpoint, std::string_view sequence, std::string_view sign);

  // `use` gets null if there is none. It may run at once.
  enum class Need { record, message };
  void with(DeliveryId id, Need need, std::function<void(DeliveryPtr)> use);
  void look_up(const Keys& keys, const std::string& correlation,
               std::function<void(const Earlier&)> use);

  void touch(Delivery& delivery) { runtime_.batcher.touch(delivery); }
  Audit& audit() { return *audit_; }
  // An outcome goes to the audit trail, with the receipt.
  void set_state(Delivery& delivery, State state, const Receipt& receipt = {});
  // Takes it out of the lane or queue that it is in.
  void place(Delivery& delivery, QueueId queue, std::int64_t position);
  // A final state; it goes to the history.
  void settle(Delivery& delivery, State state, const Receipt& receipt = {});
  // In no queue, where it waits for an operator.
  void set_aside(Delivery& delivery, State state, std::string cause);
  void begin_attempt(Delivery& delivery, State state);
  void note_setback(Delivery& delivery, std::string cause);
  // If the answer is a fault with a detail, notes it as a setback with that detail.
  void note_fault_detail(Delivery& delivery, const Answer& answer);

  // Whether the bodies in memory are few enough to keep more.
  bool has_room() const;
  void note_lanes(std::size_t count) { lanes_ = count; }

 private:
  friend class Delivery;

  DeliveryPtr enter(DeliveryId id, Endpoint& endpoint, store::Origin&& origin, MessagePtr message);

  void quarantine(Delivery& delivery);
  void flag_if_copied(Delivery& delivery) const;

  Runtime& runtime_;
  std::function<void(const Delivery&, QueueId)> before_move_;
  std::shared_ptr<Audit> audit_ = std::make_shared<Audit>(runtime_);
  std::unordered_map<DeliveryId, Delivery*> in_memory_;
  // Those that no read can find yet, as their batch is still open.
  std::unordered_map<std::string, Delivery*> new_keys_;
  std::unordered_map<std::string, Delivery*> new_correlations_;
  std::size_t bytes_in_memory_ = 0;
  std::size_t lanes_ = 0;
};

}  // namespace rmproxy::core
