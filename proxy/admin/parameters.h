// Reads a call's path and parameters as the core's types. Each throws a Refusal that says what
// fits.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "proxy/admin/call.h"
#include "proxy/core/console.h"

namespace rmproxy::admin {

std::size_t place_of(const std::string& word, std::span<const std::string_view> words, int status);

// The enumerator whose number is the place of `word` in `words`.
template <typename Enum>
Enum choice_of(const std::string& word, std::span<const std::string_view> words, int status) {
  return static_cast<Enum>(place_of(word, words, status));
}

std::int64_t id_called(std::string_view text, int status);

// The id in a path such as /api/messages/ID.
template <typename Id>
Id id_in(const Call& call) {
  return static_cast<Id>(id_called(call.path.at(2), 404));
}

std::int64_t optional_id_in(const Call& call, const std::string& name);  // Zero if it is absent.
bool flag_in(const Call& call, const std::string& name);
Instant time_in(const Call& call, const std::string& name);  // Never if it is absent.
std::size_t page_size_in(const Call& call);
store::Filter filter_in(const Call& call, const Aliases& aliases);

// Null for no name. A misspelt one would otherwise look like an endpoint with nothing to show.
const core::Endpoint* endpoint_called(const core::Console& console, const std::string& name);

}  // namespace rmproxy::admin
