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

constexpr std::string_view trim(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

// For bytes that are seldom there. It never stops early, so the compiler tests many at a time.
template <typename Test>
bool has_byte(std::string_view text, const Test& test) {
  unsigned char found = 0;
  for (const char c : text)
    found |= static_cast<unsigned char>(test(static_cast<unsigned char>(c)));
  return found != 0;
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
