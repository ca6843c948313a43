#include "proxy/security/dates.h"

#include <fmt/core.h>

#include <ctime>

namespace rmproxy::security {

std::optional<Instant> parse_http_date(std::string_view text) {
  std::tm parts{};
  if (strptime(std::string(text).c_str(), "%a, %d %b %Y %T GMT", &parts) == nullptr) return {};
  return Instant(std::chrono::seconds(timegm(&parts)));
}

std::string clock_complaint(const http::Headers& response, Instant now) {
  constexpr std::chrono::minutes usual_tolerance{5};
  const Duration difference =
      std::chrono::abs(parse_http_date(http::find(response, "Date")).value_or(now) - now);
  if (difference <= usual_tolerance) return {};
  return fmt::format("our clock or the target's is off, by {} s; set them right",
                     difference / std::chrono::seconds(1));
}

}  // namespace rmproxy::security
