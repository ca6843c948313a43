// Usage: simulate FIRST_SEED COUNT   runs that many seeds, and names those that break a promise
//        simulate SEED               replays one, step by step
#include <fmt/core.h>

#include <cstdio>

#include "base/log.h"
#include "base/text.h"
#include "tests/simulation/simulation.h"

int main(int argc, char** argv) {
  using namespace rmproxy;
  const auto first = argc > 1 ? parse_integer<std::uint64_t>(argv[1]) : std::nullopt;
  const auto count = argc > 2 ? parse_integer<std::uint64_t>(argv[2]) : 1;
  if (!first || !count) {
    fmt::print(stderr, "Usage: simulate FIRST_SEED COUNT, or simulate SEED to replay one\n");
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  log::configure(log::Level::off, log::Format::text);

  std::uint64_t violations = 0;
  simulation::Report total;
  for (std::uint64_t seed = *first; seed < *first + *count; ++seed) {
    const simulation::Report report = simulation::simulate(seed, argc == 2);
    total.letters += report.letters;
    total.exchanges += report.exchanges;
    if (report.violation.empty()) continue;
    ++violations;
    fmt::print("seed {}: {}\n", seed, report.violation);
  }
  fmt::print("{} seeds, {} messages, {} HTTP exchanges, {} violations\n", *count, total.letters,
             total.exchanges, violations);
  return violations == 0 ? 0 : 1;
}
