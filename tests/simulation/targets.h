// Where letters end: a plain service, or a scripted RM destination. Both misbehave in the storm.
#pragma once

#include <memory>

#include "tests/simulation/ledger.h"

namespace rmproxy::simulation {

std::unique_ptr<Host> make_wcf_model(World& world, Ledger& ledger, const Scenario& scenario);
std::unique_ptr<Host> make_target(World& world, Ledger& ledger, const Scenario& scenario);

}  // namespace rmproxy::simulation
