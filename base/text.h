// Small helpers for ASCII text.
#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace rmproxy {

constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }

inline bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return a.size() == b.size() && std::equal(a.begin(), a.end(), b.begin(), [](char x, char y) {
           return to_lower(x) == to_lower(y);
         });
}

inline std::string_view trim(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  const std::size_t first = text.find_first_not_of(space);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(space) - first + 1);
}

// Appends the parts as they are, growing `out` once. None of them may lie in `out`.
template <typename... Parts>
void append(std::string& out, const Parts&... parts) {
  const auto append_views = [&out](auto... views) {
    const std::size_t start = out.size();
    out.resize(start + (views.size() + ...));
    char* end = &out[start];
    ((end = std::char_traits<char>::copy(end, views.data(), views.size()) + views.size()), ...);
  };
  append_views(std::string_view(parts)...);
}

// The number that is the whole of `text`.
template <typename Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace rmproxy
