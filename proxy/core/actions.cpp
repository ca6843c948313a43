#include "proxy/core/actions.h"

#include <fmt/core.h>

#include "proxy/core/deliveries/history.h"
#include "proxy/core/runtime/names.h"

namespace rmproxy::core {
namespace {

// So that a message is never restored while the history is letting it go.
constexpr Duration undo_margin = std::chrono::minutes(1);

}  // namespace

bool is_reply_without_address(const store::Delivery& delivery) {
  const soap::AddressKind address = soap::kind_of(delivery.origin.reply_address);
  return delivery.origin.kind == Kind::reply && address != soap::AddressKind::url &&
         address != soap::AddressKind::mailbox;
}

bool may_have_arrived(const store::Delivery& delivery) {
  const State state = delivery.progress.state;
  if (state == State::delivered || state == State::replied) return false;
  return state == State::in_doubt || state == State::sending || state == State::unacknowledged ||
         state == State::awaiting_reply || delivery.progress.redeliveries > 0;
}

std::string obstacle_to_resending(const store::Delivery& delivery) {
  const auto& [progress, origin] = delivery;
  if (origin.kind == Kind::reply) return "it is a reply";
  if (progress.state != State::dead && progress.state != State::unmatched &&
      progress.state != State::expired && progress.state != State::delivered &&
      progress.state != State::replied) {
    return fmt::format("its state is {}", name_of(progress.state));
  }
  if (origin.kind == Kind::request && !origin.correlation.empty()) {
    return "its reply is found by its values, so only its caller can send it again";
  }
  return progress.queue == QueueId::outcomes ? "its body is no longer kept" : "";
}

std::string obstacle_to(MessageAction action, const store::Delivery& delivery, Instant now) {
  const State state = delivery.progress.state;
  std::string its_state = fmt::format("its state is {}", name_of(state));
  if (action == MessageAction::restore) {
    if (state != State::discarded) return its_state;
    const bool is_too_late = now + undo_margin > delivery.progress.changed_at + undo_period;
    return is_too_late ? "it was discarded a day ago" : "";
  }
  if (is_final(state) || state == State::unconfirmed) return its_state;
  if (action == MessageAction::discard) return {};
  if (state == State::held)
    return "it waits for earlier messages; close its sequence to release it";
  if (state == State::sending || state == State::awaiting_reply) return its_state;
  if (state == State::waiting) return "it waits for its conversation to start";
  return is_reply_without_address(delivery) ? "it is a reply with nowhere to go" : "";
}

}  // namespace rmproxy::core
