// Quantities with a unit. Durations and sizes differ only in their table of units.
#include "proxy/config/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <vector>

#include "base/text.h"

namespace rmproxy::config {
namespace {

struct Unit {
  std::string_view name;
  std::uint64_t factor;
};

struct Dimension {
  std::vector<Unit> units;  // Largest first; of two that fit, the first is written.
  std::uint64_t most;
  std::string_view advice;
};

const Dimension time_units{
    {{"d", 86'400'000}, {"h", 3'600'000}, {"m", 60'000}, {"min", 60'000}, {"s", 1000}, {"ms", 1}},
    longest_duration.count(),
    R"(a duration; write it like "200ms", "60s", "5m", "24h" or "7d")"};

const Dimension size_units{{{"GiB", 1 << 30},
                            {"GB", 1'000'000'000},
                            {"MiB", 1 << 20},
                            {"MB", 1'000'000},
                            {"KiB", 1 << 10},
                            {"kB", 1000},
                            {"B", 1}},
                           std::uint64_t{1} << 50,
                           R"(a size; write it like "64KiB", "64MiB" or "2GiB")"};

std::string format_quantity(std::uint64_t amount, const Dimension& dimension) {
  for (const Unit& unit : dimension.units) {
    if (amount >= unit.factor && amount % unit.factor == 0) {
      return fmt::format("{}{}", amount / unit.factor, unit.name);
    }
  }
  return "0";
}

Result<std::uint64_t> parse_quantity(std::string_view text, const Dimension& dimension) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  std::string_view name = trim(text.substr(digits.size()));
  if (name.empty()) name = dimension.units.back().name;
  const auto unit = std::ranges::find_if(
      dimension.units, [&](const Unit& known) { return equal_ignoring_case(known.name, name); });

  double number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  // A point in a count of the smallest unit is likely to separate thousands.
  if (error != std::errc{} || end != digits.end() || unit == dimension.units.end() ||
      (unit->factor == 1 && digits.find('.') != std::string_view::npos)) {
    return Error{fmt::format("\"{}\" is not {}", text, dimension.advice)};
  }
  const double amount = std::round(number * static_cast<double>(unit->factor));
  if (amount > static_cast<double>(dimension.most)) {
    return Error{
        fmt::format("\"{}\" is more than {}", text, format_quantity(dimension.most, dimension))};
  }
  return static_cast<std::uint64_t>(amount);
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  if (!text.empty() && text.find_first_not_of("0123456789.") == std::string_view::npos) {
    return Error{fmt::format(
        R"({0} has no unit; write "{0}s" for seconds or "{0}ms" for milliseconds)", text)};
  }
  return parse_timer(text);
}

Result<Duration> parse_timer(std::string_view text) {
  const Result<std::uint64_t> milliseconds = parse_quantity(text, time_units);
  if (!milliseconds) return milliseconds.error();
  return Duration(*milliseconds);
}

Result<std::uint64_t> parse_size(std::string_view text) { return parse_quantity(text, size_units); }

std::string format_duration(Duration duration) {
  return duration == Duration(0) ? "0s" : format_quantity(duration.count(), time_units);
}

std::string format_size(std::uint64_t size) { return format_quantity(size, size_units); }

}  // namespace rmproxy::config
