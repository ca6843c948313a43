// Who should hold what. Every node works this out from the same roster and does its own part; the
// database settles any disagreement.
#pragma once

#include <vector>

#include "proxy/core/runtime/settings.h"
#include "store/shared_database.h"

namespace rmproxy::cluster {

using store::EndpointNames;

// Endpoints that must be served by one node.
using Shares = std::vector<EndpointNames>;
Shares shares_of(const core::Settings& settings);

struct Moves {
  EndpointNames take;
  EndpointNames give_up;
};

// It uses nothing but the roster, so nodes agree even if their configurations do not.
Moves plan_moves(const store::Roster& roster, store::Epoch self);

}  // namespace rmproxy::cluster
