// XML Schema durations, such as PT10M.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"

namespace rmproxy::soap {

// A month counts as 28 days and a year as 365, so the result is never longer than what was meant.
// It stops at 100 years, and is zero only for a zero duration. A negative duration is refused.
std::optional<Duration> parse_duration(std::string_view text);

std::string format_duration(Duration duration);

}  // namespace rmproxy::soap
