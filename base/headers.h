// The headers of an HTTP message or of a MIME part.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace rmproxy::http {

struct Header {
  std::string name;
  std::string value;
  bool operator==(const Header&) const = default;
};
using Headers = std::vector<Header>;

// The first value of that header, or an empty view.
inline std::string_view find(const Headers& headers, std::string_view name) {
  for (const Header& header : headers) {
    if (equal_ignoring_case(header.name, name)) return header.value;
  }
  return {};
}

}  // namespace rmproxy::http
