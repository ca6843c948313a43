#include "proxy/core/egress/target.h"

#include <algorithm>

namespace rmproxy::core {
namespace {

constexpr Duration shortest_shared_wait{1000};
// A timer that is this late costs the rate nothing.
constexpr double rate_tolerance_ms = 5;

}  // namespace

void Target::configure(const Limits& limits) {
  if (limits.max_rate != limits_.max_rate) next_message_ms_ = 0;
  limits_ = limits;
  retry_now();
}

Instant Target::turn_at(Desk& service, Errand errand) const {
  if (errand == Errand::repair) return service.turn_at(errand);
  // One service that hangs must leave room for the others.
  const std::size_t share = services_ > 1 ? most() - (most() + 6) / 8 : most();
  if (in_flight_ >= most() + written_off_ || service.in_flight() >= share + written_off_) {
    return never;
  }
  return std::max(service.turn_at(errand),
                  Instant(Duration(static_cast<Duration::rep>(next_message_ms_))));
}

bool Target::has_turn(Actor& asker, Desk& service, Errand errand) {
  Line& line = service.line(errand);
  const bool is_invited = invited_ == &asker;
  const bool is_next =
      is_invited || errand == Errand::repair || (invited_ == nullptr && line.actors.empty());
  if (is_next && turn_at(service, errand) <= runtime_.now()) {
    if (is_invited) invited_ = nullptr;
    return true;
  }
  if (!line.members.insert(asker.weak_from_this()).second) return false;
  if (line.actors.empty()) add_line({service.weak_from_this(), errand});
  line.actors.push_back(asker.weak_from_this());
  wake();
  return false;
}

// Connections that a firewall has silenced would keep out new callers for as long as late replies
// are awaited. A limit that the user has set may protect the service, and so stays strict.
void Target::write_off_overdue() {
  if (limits_.max_in_flight || written_off_ > 0 || in_flight_ == 0) return;
  if (runtime_.now() < all_overdue_at_) return wake_by(all_overdue_at_);
  written_off_ = in_flight_;
  written_off_at_ = runtime_.now();
}

// Invites one, and is woken behind it, so that it sees what that one has made of its turn.
void Target::advance() {
  invited_ = nullptr;
  if (!lines_.empty()) write_off_overdue();
  if (in_flight_ >= most() + written_off_ && repair_lines_ == 0) return;
  for (std::size_t left = lines_.size(); left > 0 && invited_ == nullptr; --left) {
    const Waiting waiting = std::move(lines_.front());
    lines_.pop_front();
    repair_lines_ -= waiting.errand == Errand::repair ? 1 : 0;
    const std::shared_ptr<Desk> service = waiting.service.lock();
    if (!service) continue;
    Line& line = service->line(waiting.errand);
    if (const Instant due = turn_at(*service, waiting.errand); due > runtime_.now()) {
      wake_by(due);
    } else {
      const std::shared_ptr<Actor> actor = line.actors.front().lock();
      line.members.erase(line.actors.front());
      line.actors.pop_front();
      invited_ = actor.get();
      if (actor) actor->wake();
      wake();
    }
    if (!line.actors.empty()) add_line(waiting);
  }
}

void Target::add_line(const Waiting& waiting) {
  lines_.push_back(waiting);
  repair_lines_ += waiting.errand == Errand::repair ? 1 : 0;
}

void Target::on_sent(bool is_message, Instant overdue_at) {
  all_overdue_at_ = in_flight_ == 0 ? overdue_at : std::max(all_overdue_at_, overdue_at);
  ++in_flight_;
  if (!is_message || limits_.max_rate == 0) return;
  const auto now = static_cast<double>(runtime_.now().time_since_epoch().count());
  next_message_ms_ = std::max(next_message_ms_, now - rate_tolerance_ms) + 1000 / limits_.max_rate;
}

void Target::on_answer(Instant began_at, bool had_waiters) {
  const bool was_full = in_flight_-- >= most();
  if (written_off_ > 0 && began_at < written_off_at_) --written_off_;
  if (had_waiters || (was_full && !lines_.empty())) wake();
}

// The failing services take turns at the retries, so with many the retries must be closer.
Duration Target::shared_among_failing(Duration wait) const {
  return std::max(wait / std::max(failing_services_, 1), std::min(wait, shortest_shared_wait));
}

void Target::on_retry(Duration longest_wait) {
  retry_at_ = backoff_.retry_at(runtime_.now(), shared_among_failing(longest_wait));
}

void Target::on_failure(bool was_retry, Duration longest_wait) {
  // Exchanges that fail together count as one failure.
  if (!was_retry && runtime_.now() < retry_at_) return;
  retry_at_ = backoff_.fail(runtime_.now(), shared_among_failing(longest_wait));
}

void Target::retry_now() {
  backoff_.reset();
  retry_at_ = {};
  wake();
}

}  // namespace rmproxy::core
