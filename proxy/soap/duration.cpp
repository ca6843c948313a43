#include "proxy/soap/duration.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace rmproxy::soap {
namespace {

struct DurationUnit {
  char letter;
  double milliseconds;
};
using DurationUnits = std::array<DurationUnit, 3>;

constexpr double one_day = 86'400'000;
constexpr DurationUnits date_units{{{'Y', 365 * one_day}, {'M', 28 * one_day}, {'D', one_day}}};
constexpr DurationUnits time_units{{{'H', 3'600'000}, {'M', 60'000}, {'S', 1000}}};

// Adds up fields such as "1H30M", which must come in the order of `units`.
std::optional<double> sum_of_fields(std::string_view text, const DurationUnits& units) {
  double sum = 0;
  for (const DurationUnit& unit : units) {
    const std::size_t length =
        text.find_first_not_of(unit.letter == 'S' ? "0123456789." : "0123456789");
    if (length == std::string_view::npos || text[length] != unit.letter) continue;
    double count = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + length, count);
    if (error != std::errc{} || end != text.data() + length) return std::nullopt;
    sum += count * unit.milliseconds;
    text.remove_prefix(length + 1);
  }
  if (!text.empty()) return std::nullopt;
  return sum;
}

}  // namespace

std::optional<Duration> parse_duration(std::string_view text) {
  if (!text.starts_with('P') || text.ends_with('P') || text.ends_with('T')) return std::nullopt;
  text.remove_prefix(1);
  const std::size_t split = text.find('T');
  const auto date = sum_of_fields(text.substr(0, split), date_units);
  const auto time =
      sum_of_fields(split == std::string_view::npos ? "" : text.substr(split + 1), time_units);
  if (!date || !time) return std::nullopt;
  const double total = *date + *time;
  return Duration(total == 0 ? 0 : std::llround(std::clamp(total, 1.0, 36'500 * one_day)));
}

std::string format_duration(Duration duration) {
  const auto total = duration.count();
  // Readers keep each field in 32 bits, which the seconds of a long duration would overflow.
  const auto days = total / 86'400'000;
  const auto fraction = total % 1000;
  return fmt::format("P{}T{}{}S", days > 0 ? fmt::format("{}D", days) : "", total / 1000 % 86'400,
                     fraction > 0 ? fmt::format(".{:03}", fraction) : "");
}

}  // namespace rmproxy::soap
