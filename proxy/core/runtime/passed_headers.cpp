#include "proxy/core/runtime/passed_headers.h"

#include <algorithm>

#include "base/text.h"

namespace rmproxy::core {

void append_header(std::string& lines, std::string_view name, std::string_view value) {
  append(lines, name, ":", value, "\n");
}

std::string sequence_headers(std::string_view passed) {
  std::string lines;
  for_each_header(passed, [&](std::string_view name, std::string_view value) {
    if (!http::is_one_of(
            name, {idempotency_header, redelivery_header, caller_header, http::tie_header})) {
      append_header(lines, name, value);
    }
  });
  return lines;
}

http::Headers to_headers(std::string_view lines) {
  http::Headers headers;
  headers.reserve(static_cast<std::size_t>(std::ranges::count(lines, '\n')) + 4);
  for_each_header(lines, [&](std::string_view name, std::string_view value) {
    headers.push_back({std::string(name), std::string(value)});
  });
  return headers;
}

std::string_view find_header(std::string_view lines, std::string_view name) {
  std::string_view found;
  for_each_header(lines, [&](std::string_view candidate, std::string_view value) {
    if (found.empty() && equal_ignoring_case(candidate, name)) found = value;
  });
  return found;
}

int times_via(std::string_view lines, std::string_view mark) {
  int times = 0;
  for_each_header(lines, [&](std::string_view name, std::string_view value) {
    if (equal_ignoring_case(name, "Via") && value.find(mark) != std::string_view::npos) ++times;
  });
  return times;
}

}  // namespace rmproxy::core
