// An outbound sequence as a session, whose loss its caller must hear of.
#include <fmt/core.h>
#include "proxy/core/source/outbound_sequence.h"

namespace rmproxy::core {

// Only a session's flags are worth a write.
void OutboundSequence::raise(bool& flag_of_record) {
  if (!std::exchange(flag_of_record, true) && is_session() && source_) store_record();
}

bool OutboundSequence::is_lost_to(const Delivery& delivery) const {
  const auto was_waiting_at = [&](std::int64_t told_at) {
    return told_at == 0 || delivery.progress.position < told_at;
  };
  if (delivery.is_request()) {
    return record_.inherits_loss || (is_lost() && was_waiting_at(record_.loss_told_to_call_at));
  }
  // Nobody would hear of a one-way message's failure, so a quiet spell must not cause one.
  return is_lost() && record_.is_broken && was_waiting_at(record_.loss_told_at);
}

bool OutboundSequence::owes_call_a_notice() const {
  return record_.inherits_loss || (is_lost() && record_.loss_told_to_call_at == 0);
}

std::string OutboundSequence::tell_of_loss(const Delivery& delivery) {
  const std::int64_t now = home_.runtime.ids.next();
  if (is_lost() && record_.loss_told_at == 0) record_.loss_told_at = now;
  if (delivery.is_request()) {
    if (is_lost() && record_.loss_told_to_call_at == 0) record_.loss_told_to_call_at = now;
    record_.inherits_loss = false;
  }
  if (source_) store_record();
  return fmt::format(
      "its session at the target was lost{}; what is sent from now on is in a new one",
      is_lost() && !record_.is_broken ? ", as it had been idle for inactivity_timeout" : "");
}

void OutboundSequence::end_session() {
  raise(record_.is_spent);
  wake();
}

Instant OutboundSequence::remembered_until() const {
  if (!is_session() || !is_lost()) return Instant::min();
  return last_request_ + endpoint_.policy().inactivity_timeout +
         home_.runtime.settings.retention.outcomes;
}

}  // namespace rmproxy::core
