#include "proxy/core/deliveries/history_shares.h"

#include <algorithm>

namespace rmproxy::core {

void HistoryShares::add(store::EndpointTag endpoint, Amount amount, std::int64_t first_position) {
  Share& share = shares_[endpoint];
  share.held.count += amount.count;
  share.held.size += amount.size;
  share.first_position = std::min(share.first_position, first_position);
}

void HistoryShares::remove(store::EndpointTag endpoint, Amount amount) {
  const auto found = shares_.find(endpoint);
  if (found == shares_.end()) return;
  Amount& held = found->second.held;
  held.count -= std::min(held.count, amount.count);
  held.size -= std::min(held.size, amount.size);
  if (held.count == 0) shares_.erase(found);
}

std::optional<std::int64_t> HistoryShares::divide(Amount room) {
  if (shares_.empty()) return std::nullopt;
  equal_share_ = {room.count / shares_.size(), room.size / shares_.size()};
  std::optional<std::int64_t> after;
  for (const auto& [endpoint, share] : shares_) {
    const std::int64_t own = share.first_position - 1;
    if (exceeds(share.held)) after = std::min(after.value_or(own), own);
  }
  return after;
}

bool HistoryShares::has_too_much(store::EndpointTag endpoint) const {
  const auto found = shares_.find(endpoint);
  return found == shares_.end() || exceeds(found->second.held);
}

void HistoryShares::note_swept(std::int64_t after, std::int64_t before,
                               const std::vector<store::RetentionRow>& left) {
  for (auto& [endpoint, share] : shares_) {
    if (share.first_position > after) share.first_position = std::max(share.first_position, before);
  }
  for (const store::RetentionRow& row : left) {
    if (shares_.contains(row.endpoint)) add(row.endpoint, {}, row.position);
  }
}

}  // namespace rmproxy::core
