// The values of a correlation set, as the key by which a request is found.
#pragma once

#include <fmt/core.h>

#include "proxy/core/deliveries/deliveries.h"

namespace rmproxy::core {

inline std::string correlation_key(const Endpoint& endpoint, const std::string& values) {
  // Short values are kept as they are: ascending ones then make an ascending index.
  constexpr std::size_t longest = 200;
  return endpoint.name() + '\n' + (values.size() <= longest ? values : digest_of(values));
}

// Why a request cannot start a set with these values, given the last one that did; else empty.
inline std::string conflict_over(const std::string& values, const DeliveryPtr& holder) {
  if (!holder || is_concluded(holder->state())) return {};
  return fmt::format("{} is in use by message {}, which still awaits its reply", values,
                     to_string(holder->id()));
}

}  // namespace rmproxy::core
