#include "proxy/core/pubsub/followers.h"

#include <algorithm>

namespace rmproxy::core {

void Followers::hold(Follower follower, const std::string& values, Duration wait) {
  Delivery& delivery = *follower.delivery;
  const std::string cause = "no conversation with " + values + " is open";
  if (held_.size() >= runtime_.settings.limits.max_held_messages) {
    keep_unrouted(delivery, cause, "limits.max_held_messages others are waiting");
    return;
  }
  if (delivery.state() != State::waiting) {
    deliveries_.note_setback(delivery, cause);
    deliveries_.set_state(delivery, State::waiting);
    deliveries_.place(delivery, QueueId::none, runtime_.ids.next());
  }
  if (!deliveries_.has_room()) delivery.set_message(nullptr);

  const Key key{values, delivery.id()};
  const Instant deadline = delivery.progress.changed_at + wait;
  if (held_.contains(key)) take(key);  // An operator discarded it, and restored it.
  held_.emplace(key, Held{std::move(follower), deadline});
  by_deadline_.emplace(deadline, key);
  wake_by(deadline);
}

Followers::Follower Followers::take(const Key& key) {
  auto entry = held_.extract(key);
  by_deadline_.erase({entry.mapped().deadline, entry.key()});
  return std::move(entry.mapped().follower);
}

std::vector<Followers::Follower> Followers::release(const std::string& values) {
  std::vector<Follower> released;
  auto next = held_.lower_bound({values, DeliveryId{}});
  while (next != held_.end() && next->first.first == values) {
    Follower follower = take((next++)->first);
    if (follower.delivery->state() == State::waiting) released.push_back(std::move(follower));
  }
  // Not by id: a sequence's messages get theirs as they arrive, which may be out of order.
  std::ranges::sort(released, {},
                    [](const Follower& each) { return each.delivery->progress.position; });
  return released;
}

void Followers::forget(const Endpoint& endpoint) {
  std::erase_if(held_, [&](const auto& entry) {
    return &entry.second.follower.delivery->endpoint() == &endpoint;
  });
  std::erase_if(by_deadline_, [&](const auto& each) { return !held_.contains(each.second); });
}

void Followers::advance() {
  while (!by_deadline_.empty() && !runtime_.stopping) {
    const auto [deadline, key] = *by_deadline_.begin();
    if (deadline > runtime_.now()) {
      wake_by(deadline);
      return;
    }
    const DeliveryPtr delivery = take(key).delivery;
    if (delivery->state() != State::waiting) continue;
    keep_unrouted(*delivery, "no conversation with " + key.first + " started within follower_wait",
                  {});
  }
}

void Followers::keep_unrouted(Delivery& delivery, const std::string& cause,
                              const std::string& details) {
  const std::string whole = details.empty() ? cause : cause + ": " + details;
  if (delivery.is_request()) {
    settlement_.give_up(delivery, whole);
    return;
  }
  deliveries_.set_aside(delivery, State::unmatched, whole);
  delivery.progress.cause = whole;  // Not cut short, as other causes are.
}

}  // namespace rmproxy::core
