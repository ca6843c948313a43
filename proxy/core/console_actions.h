// What an operator can do to messages, endpoints and sequences.
//
// Promise: each action is logged, and is reported only once it is durable. Nothing is deleted: a
//          discarded message can be restored for a day.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "proxy/core/runtime/runtime.h"
#include "store/inspection.h"

namespace rmproxy::core {

struct Outcome {
  enum class Kind { done, not_found, refused };
  Kind kind = Kind::done;
  std::string text;  // For the operator.
};
using Report = std::function<void(Outcome)>;

enum class MessageAction { retry, discard, restore };
enum class EndpointAction { pause, resume, retry, trace, untrace };
enum class SequenceAction { retry, close, terminate };

// Why it cannot be done; empty if it can.
std::string obstacle_to(MessageAction action, const store::Delivery& delivery, Instant now);

void act_on(Context& context, store::DeliveryId id, MessageAction action, Report report);
void act_on(Context& context, const std::string& name, EndpointAction action, Report report);
void act_on(Context& context, store::SequenceId id, SequenceAction action, Report report);

// A bulk action, which goes from the oldest message to the newest that there was at its start.
struct Sweep {
  MessageAction action = MessageAction::retry;
  store::Filter filter;
  store::DeliveryId after{};
  std::optional<store::DeliveryId> last;
  std::uint64_t changed = 0;
  std::uint64_t skipped = 0;  // They matched, but the action does not apply to them.
  bool finished = false;
};

// Does a small part of it.
void advance_sweep(Context& context, Sweep sweep, std::function<void(Sweep)> report);

}  // namespace rmproxy::core
