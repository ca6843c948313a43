#include "proxy/admin/parameters.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "proxy/core/runtime/names.h"
#include "proxy/security/credentials.h"
#include "proxy/soap/escape.h"

namespace rmproxy::admin {
namespace {

constexpr std::int64_t default_page_size = 100;
constexpr std::int64_t max_page_size = 1000;

}  // namespace

std::size_t place_of(const std::string& word, std::span<const std::string_view> words, int status) {
  const auto found = std::ranges::find(words, word);
  if (found != words.end()) return static_cast<std::size_t>(found - words.begin());
  std::vector<std::string_view> known(words.begin(), words.end());
  std::erase(known, "");
  throw Refusal(status,
                fmt::format("{} is none of {}", soap::excerpt(word), fmt::join(known, ", ")));
}

std::int64_t id_called(std::string_view text, int status) {
  const auto id = parse_integer<std::int64_t>(text);
  if (!id) throw Refusal(status, soap::excerpt(text) + " is not an id, which is a number");
  return *id;
}

std::int64_t optional_id_in(const Call& call, const std::string& name) {
  return call.number(name, 0, 0, std::numeric_limits<std::int64_t>::max());
}

bool flag_in(const Call& call, const std::string& name) {
  constexpr std::array<std::string_view, 3> words = {"", "false", "true"};
  return place_of(call.text(name), words, 400) == 2;
}

Instant time_in(const Call& call, const std::string& name) {
  if (call.text(name).empty()) return never;
  if (const auto time = security::parse_date_time(call.text(name))) return *time;
  throw Refusal(400, fmt::format("'{}' must be a time such as 2027-01-31T06:00:00Z", name));
}

std::size_t page_size_in(const Call& call) {
  return call.number("limit", default_page_size, 1, max_page_size);
}

store::Filter filter_in(const Call& call, const Aliases& aliases) {
  store::Filter filter{.endpoint = aliases.stored(call.text("endpoint")),
                       .cause = call.text("cause"),
                       .sequence = store::SequenceId{optional_id_in(call, "sequence")},
                       .value = std::string(trim(call.text("search")))};
  if (std::string state = call.text("state"); !state.empty()) {
    std::ranges::replace(state, '-', '_');
    filter.state = choice_of<store::State>(state, core::state_names, 400);
  }
  return filter;
}

const core::Endpoint* endpoint_called(const core::Console& console, const std::string& name) {
  if (name.empty()) return nullptr;
  if (const core::Endpoint* found = console.endpoint(name)) return found;
  throw Refusal(404, "there is no endpoint " + soap::excerpt(name));
}

}  // namespace rmproxy::admin
