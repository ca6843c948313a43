// Reads HTTP's dates, and tells by them whether a partner's clock agrees with ours.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/headers.h"
#include "base/time.h"

namespace rmproxy::security {

std::optional<Instant> parse_http_date(std::string_view text);

// Empty unless the Date of the target's response is further off than Kerberos and WCF allow.
std::string clock_complaint(const http::Headers& response, Instant now);

}  // namespace rmproxy::security
