// Shares the history among endpoints. Any may use all the room that is free, but when some must go,
// it is the oldest of those that have more than an equal share.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "store/database.h"

namespace rmproxy::core {

class HistoryShares {
 public:
  struct Amount {
    std::uint64_t count = 0;
    std::uint64_t size = 0;
  };

  void add(store::EndpointTag endpoint, Amount amount, std::int64_t first_position);
  void remove(store::EndpointTag endpoint, Amount amount);
  void forget(store::EndpointTag endpoint) { shares_.erase(endpoint); }

  // Divides the room anew. Gives a position before the oldest message of each endpoint that has
  // more than its share, if any has.
  std::optional<std::int64_t> divide(Amount room);
  bool has_too_much(store::EndpointTag endpoint) const;
  // Of all that lay between those positions, only `left` is still there.
  void note_swept(std::int64_t after, std::int64_t before,
                  const std::vector<store::RetentionRow>& left);

 private:
  struct Share {
    Amount held;
    // It has nothing before this, so a sweep for it need not step over what others keep there.
    std::int64_t first_position = std::numeric_limits<std::int64_t>::max();
  };

  bool exceeds(const Amount& held) const {
    return held.count > equal_share_.count || held.size > equal_share_.size;
  }

  boost::unordered_flat_map<store::EndpointTag, Share> shares_;
  Amount equal_share_;
};

}  // namespace rmproxy::core
