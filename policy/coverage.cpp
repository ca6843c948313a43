#include "policy/coverage.h"

#include <tuple>

namespace rmproxy::policy {

void include(Parts& parts, const Parts& more) {
  parts.body = parts.body || more.body;
  parts.all_headers = parts.all_headers || more.all_headers;
  const auto key = [](const Parts::Header& header) { return std::tie(header.ns, header.name); };
  for (const Parts::Header& header : more.headers) {
    const auto place = std::ranges::lower_bound(parts.headers, key(header), {}, key);
    if (place == parts.headers.end() || *place != header) parts.headers.insert(place, header);
  }
  if (parts.all_headers) parts.headers.clear();
}

void include(Coverage& coverage, const Coverage& more) {
  include(coverage.signed_parts, more.signed_parts);
  include(coverage.encrypted_parts, more.encrypted_parts);
}

}  // namespace rmproxy::policy
