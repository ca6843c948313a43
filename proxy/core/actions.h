// What an operator can do to messages, endpoints and sequences.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "store/inspection.h"

namespace rmproxy::core {

struct ActionResult {
  enum class Kind { done, not_found, refused };
  Kind kind = Kind::done;
  std::string text;  // For the operator.
};
using Report = std::function<void(ActionResult)>;

enum class MessageAction { retry, discard, restore };
enum class EndpointAction { pause, resume, retry, trace, untrace };
enum class SequenceAction { retry, close, terminate };

bool is_reply_without_address(const store::Delivery& delivery);
// Why it cannot be done; empty if it can.
std::string obstacle_to(MessageAction action, const store::Delivery& delivery, Instant now);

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

}  // namespace rmproxy::core
