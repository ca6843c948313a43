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
  std::string text;          // For the operator.
  store::DeliveryId made{};  // By a resend.
};
using Report = std::function<void(ActionResult)>;

enum class MessageAction { retry, discard, restore };
enum class EndpointAction { pause, resume, retry, trace, untrace };
enum class SequenceAction { retry, close, terminate };

bool is_reply_without_address(const store::Delivery& delivery);
// Whether its receiver may have it, though it is not known as delivered.
bool may_have_arrived(const store::Delivery& delivery);
// Why it cannot be done; empty if it can.
std::string obstacle_to(MessageAction action, const store::Delivery& delivery, Instant now);
std::string obstacle_to_resending(const store::Delivery& delivery);

// A bulk action, which goes from the oldest message to the newest that there was at its start.
struct Sweep {
  MessageAction action = MessageAction::retry;
  store::Filter filter;
  Instant as_of = never;     // It leaves alone what came to match the filter later.
  bool only_counts = false;  // It changes nothing, and says what it would.
  std::string cause;         // Given to those that it discards, so that they can be told apart.
  std::string operator_name;
  store::DeliveryId after{};
  std::optional<store::DeliveryId> last;
  std::uint64_t changed = 0;
  std::uint64_t skipped = 0;           // They matched, but the action does not apply to them.
  std::uint64_t may_have_arrived = 0;  // Of those changed.
  bool finished = false;
};

}  // namespace rmproxy::core
