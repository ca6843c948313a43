// One run: a storm of faults, then calm, in which everything must drain.
#pragma once

#include <cstdint>
#include <string>

namespace rmproxy::simulation {

struct Report {
  std::string violation;  // Empty if every promise held.
  std::uint64_t letters = 0;
  std::uint64_t exchanges = 0;
};

Report simulate(std::uint64_t seed, bool tracing);

}  // namespace rmproxy::simulation
