// Which setbacks are alike, though each may name its own order, customer or time.
#pragma once

#include <string>
#include <string_view>

namespace rmproxy::store {

// With a * for each quotation, and for each word that has a digit and is no HTTP status.
std::string pattern_of(std::string_view cause);

// `wanted` is a cause, or the pattern of some. Empty matches all.
bool is_cause(std::string_view cause, std::string_view wanted);

}  // namespace rmproxy::store
