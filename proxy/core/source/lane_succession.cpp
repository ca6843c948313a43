// Keeps a caller's order when its credentials change, and with them its lane: the new lane waits
// for what the lanes of the same place held when it was opened.
#include "proxy/core/source/lane.h"

#include <algorithm>

#include "proxy/core/runtime/callers.h"

namespace rmproxy::core {

// One whose credentials are refused may wait for ever, and may be another user's.
bool Lane::holds_back(QueueId later) const {
  if (is_empty() || is_denied_) return false;
  const Delivery* first = oldest();
  return first == nullptr || first->progress.position < static_cast<std::int64_t>(later);
}

bool Lane::is_behind_earlier_credentials() {
  if (has_gone_first_) return false;
  if (is_ordered()) {
    const std::set<QueueId>& busy = home_.order.busy_beside(record_);
    for (auto other = busy.lower_bound(id()); other != busy.begin();) {
      Lane& earlier = *home_.find(*--other);
      if (identity_of(earlier.record_.caller) == identity_of(record_.caller) ||
          !earlier.holds_back(id())) {
        continue;
      }
      const auto place = std::ranges::lower_bound(earlier.followers_, id());
      if (place == earlier.followers_.end() || *place != id()) {
        earlier.followers_.insert(place, id());
        earlier.wake();  // It may want one for a trial.
      }
      return true;
    }
  }
  has_gone_first_ = true;
  return false;
}

void Lane::release_followers() {
  auto freed = followers_.begin();
  for (; freed != followers_.end() && !holds_back(*freed); ++freed) {
    if (Lane* follower = home_.find(*freed)) follower->wake();
  }
  followers_.erase(followers_.begin(), freed);
}

Lane* Lane::next_behind(const std::vector<std::int64_t>& ended_at) const {
  Lane* next = home_.find(home_.order.next_behind(record_, ended_at));
  return next != nullptr || followers_.empty() ? next : home_.find(*followers_.begin());
}

void Lane::note_denial() {
  is_denied_ = true;
  wake();
}

}  // namespace rmproxy::core
