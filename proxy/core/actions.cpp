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
