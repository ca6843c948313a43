// Small helpers for ASCII text.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>

namespace rmproxy {

constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c; }

inline bool equal_ignoring_case(std::string_view a, std::string_view b) {
  return a.size() == b.size() && std::equal(a.begin(), a.end(), b.begin(), [](char x, char y) {
           return x == y || to_lower(x) == to_lower(y);
         });
}

constexpr std::string_view trim(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

template <typename Visit>
void for_each_piece(std::string_view text, char separator, const Visit& visit) {
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(separator), text.size());
    visit(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

// A kind of byte, as a table, which is several times faster to ask than comparisons are.
class ByteSet {
 public:
  template <typename Test>
  constexpr explicit ByteSet(const Test& is_member) {
    for (unsigned c = 0; c < members_.size(); ++c) {
      members_[c] = is_member(static_cast<unsigned char>(c));
    }
  }

  constexpr bool has(char c) const { return members_[static_cast<unsigned char>(c)]; }
  // Where the first of them is, or the size of `text`.
  std::size_t first_in(std::string_view text) const {
    const auto* found = std::find_if(text.begin(), text.end(), [this](char c) { return has(c); });
    return static_cast<std::size_t>(found - text.begin());
  }
  // There is seldom one, so it does not stop to ask at each byte.
  bool any_in(std::string_view text) const {
    bool found = false;
#pragma GCC unroll 8
    for (const char c : text) found |= has(c);
    return found;
  }

 private:
  std::array<bool, 256> members_{};
};

// Appends the parts as they are, growing `out` once. None of them may lie in `out`. Inlined, each
// literal becomes a store or two.
template <typename... Parts>
[[gnu::always_inline]] inline void append(std::string& out, const Parts&... parts) {
  const std::size_t start = out.size();
  out.resize(start + (std::string_view(parts).size() + ...));
  char* end = &out[start];
  const auto put = [&end](std::string_view part) {
    end = std::char_traits<char>::copy(end, part.data(), part.size()) + part.size();
  };
  (put(parts), ...);
}

// Text as libxml2 holds it, in which null is empty.
inline std::string_view view(const unsigned char* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

constexpr bool is_true(std::string_view boolean) { return boolean == "1" || boolean == "true"; }

// Lets a hash map whose keys are strings be searched by a view.
struct TextHash : std::hash<std::string_view> {
  using is_transparent = void;
};

// The number that is the whole of `text`.
template <typename Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace rmproxy
