// How a lane holds a trial. trial.h says what that is.
#include <algorithm>

#include "proxy/core/source/lane.h"

namespace rmproxy::core {
namespace {

// After this, one that gets through says too little about those that were refused.
constexpr Duration longest_wait_for_witness{10'000};

}  // namespace

bool Lane::has_witness_for(const Delivery& refused) const {
  return (!waiting_.empty() && waiting_.rbegin()->first > refused.progress.position) ||
         has_handed_on_after(refused) || has_more_on_disk() || next_behind({}) != nullptr;
}

// On a sequence, messages that the partner has yet to acknowledge may be ahead of it.
const Delivery* Lane::first_refused() const {
  const Delivery* next = waiting_.empty() ? nullptr : waiting_.begin()->second.get();
  if (next != nullptr && !next->refusals.any()) next = nullptr;
  for (const auto& [position, delivery] : active_) {
    if (next != nullptr && position > next->progress.position) break;
    if (delivery->refusals.any()) return delivery.get();
  }
  return next;
}

bool Lane::is_refused_with_all() const { return service() != nullptr && service()->refuses_all(); }

Instant Lane::next_trial_at() const {
  const Delivery* first = has_failed_ ? first_refused() : nullptr;
  if (first == nullptr || first->is_suspect || endpoint_.settings().stop_on_failure ||
      !has_witness_for(*first)) {
    return never;
  }
  return std::max({first->refusals.lasting_from(is_refused_with_all()), trials_.next_at(),
                   endpoint_.next_trial_at});
}

Lane::Ruling Lane::rule_on(Delivery& delivery, const Answer& answer) {
  const Instant now = home_.now();
  // That other callers are let in says nothing of one who is refused.
  const bool others_tell = answer.outcome.kind == Outcome::Kind::service_fault;
  delivery.refusals.add(now, answer.took, others_tell ? endpoint_.last_taken : Instant{},
                        endpoint_.settings().max_rate);
  has_failed_ = true;
  if (trial_) return Ruling::pass_over;
  if (!delivery.refusals.is_lasting(now, is_refused_with_all())) return Ruling::retry;
  if (delivery.refusals.stands_alone()) return Ruling::give_up;
  return first_refused() == &delivery && now >= next_trial_at() ? Ruling::pass_over : Ruling::retry;
}

void Lane::pass_over(Delivery& delivery) {
  if (!trial_)
    trial_ = std::make_unique<Trial>(Trial{.first_lane = id(),
                                           .first_position = delivery.progress.position,
                                           .depth = trials_.depth()});
  trial_->suspects.push_back(delivery.shared_from_this());
  trial_->deadline = home_.now() + longest_wait_for_witness;
  endpoint_.next_trial_at = home_.now() + delivery.refusals.pace();
  delivery.is_suspect = true;
  requeue(delivery);
}

bool Lane::has_handed_on_after(const Delivery& delivery) const {
  return !active_.empty() && active_.rbegin()->first > delivery.progress.position;
}

void Lane::note_overtaking(const Delivery& delivery) {
  if (!trial_ || delivery.progress.position < trial_->first_position) return;
  trial_->is_overtaken = true;
  wake();
}

// Should the proxy crash, these marks give the verdict.
void Lane::mark_suspects() {
  if (!trial_) return;
  for (const DeliveryPtr& suspect : trial_->suspects) {
    if (suspect->is_suspect && !std::exchange(suspect->progress.passed_over, true)) {
      home_.deliveries.touch(*suspect);
    }
  }
}

void Lane::advance_trial() {
  if (trial_->is_overtaken) return convict();
  if (!active_.empty()) return;
  const std::size_t passed = trial_->suspects.size();
  if (passed > trial_->depth || (passed > 1 && !home_.deliveries.has_room()) ||
      home_.now() >= trial_->deadline || !endpoint_.is_sending() || home_.runtime.stopping) {
    return acquit();
  }
  wake_by(trial_->deadline);
  if (next_up() || has_more_on_disk()) return;
  Lane* next = next_behind(trial_->ended_lanes);
  if (next == nullptr || next->trial_) return acquit();
  trial_->ended_lanes.push_back(record_.ended_at);
  next->trial_ = std::move(trial_);
  next->wake();
}

void Lane::convict() {
  const std::unique_ptr<Trial> trial = std::move(trial_);
  for (const DeliveryPtr& suspect : trial->suspects) {
    if (!std::exchange(suspect->is_suspect, false)) continue;  // An operator has discarded it.
    suspect->progress.passed_over = false;
    home_.settlement.give_up(*suspect, std::string(suspect->progress.cause));
  }
  trials_ = {};
}

void Lane::acquit() {
  if (!trial_) return;
  const std::unique_ptr<Trial> trial = std::move(trial_);
  for (const DeliveryPtr& suspect : trial->suspects) {
    if (!std::exchange(suspect->is_suspect, false)) continue;
    if (std::exchange(suspect->progress.passed_over, false)) home_.deliveries.touch(*suspect);
    home_.find(suspect->progress.queue)->wake();
  }
  Lane* first = home_.find(trial->first_lane);
  if (first == nullptr) return;
  first->trials_.on_no_verdict(trial->suspects.size(), trial->suspects.front()->refusals.pace(),
                               home_.now());
  endpoint_.next_trial_at = first->trials_.next_at();
}

}  // namespace rmproxy::core
