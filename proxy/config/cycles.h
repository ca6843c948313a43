// Finds the subscribers that, as far as the configuration shows, would set themselves off again.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "proxy/core/runtime/settings.h"
#include "proxy/routing/subscriptions.h"

namespace rmproxy::config {

using Emitted = std::multimap<std::string, std::string>;  // The types that a subscriber publishes.

struct Cycle {
  std::string subscriber;
  std::string description;
};

std::vector<Cycle> find_cycles(const core::Settings& settings,
                               const std::vector<routing::Subscription>& subscriptions,
                               const Emitted& emitted);

}  // namespace rmproxy::config
