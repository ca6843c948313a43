// Makes headers and envelopes fit to be shown to an operator, by hiding credentials.
#pragma once

#include <cstddef>
#include <string>

#include "base/bytes.h"
#include "base/http.h"

namespace rmproxy::core {

bool is_named_like_a_secret(std::string_view name);

http::Headers redacted(http::Headers headers);

// A comment takes the place of each WS-Security header and of each element that is named like a
// secret. Markup is shown only as far as it could be read, and never beyond `limit` bytes.
std::string redacted(const Bytes& document, std::size_t limit);

}  // namespace rmproxy::core
