#include "store/causes.h"

#include "base/text.h"

namespace rmproxy::store {
namespace {

constexpr ByteSet digits([](unsigned char c) { return c >= '0' && c <= '9'; });
constexpr ByteSet outside_words([](unsigned char c) {
  const char letter = to_lower(static_cast<char>(c));
  return c < 0x80 && c != '-' && c != '_' && (c < '0' || c > '9') && (letter < 'a' || letter > 'z');
});

// Of the quotation that `text` starts with, marks and all; zero if there is none.
std::size_t quotation_size(std::string_view text) {
  const char mark = text.front();
  if (mark != '"' && mark != '\'') return 0;
  for (std::size_t end = 1; end < text.size(); ++end) {
    const bool ends_word = end + 1 == text.size() || outside_words.has(text[end + 1]);
    if (text[end] == mark && text[end - 1] != '\\' && ends_word) return end + 1;
  }
  return 0;
}

}  // namespace

std::string pattern_of(std::string_view cause) {
  std::string pattern;
  while (!cause.empty()) {
    const bool follows_word = !pattern.empty() && !outside_words.has(pattern.back());
    std::size_t size = follows_word ? 0 : quotation_size(cause);
    if (size > 0) {
      pattern += {cause.front(), '*', cause.front()};
    } else {
      size = std::max<std::size_t>(1, outside_words.first_in(cause));
      const std::string_view word = cause.substr(0, size);
      pattern += digits.any_in(word) && !pattern.ends_with("HTTP ") ? "*" : word;
    }
    cause.remove_prefix(size);
  }
  return pattern;
}

bool is_cause(std::string_view cause, std::string_view wanted) {
  return wanted.empty() || cause == wanted ||
         (wanted.find('*') != std::string_view::npos && pattern_of(cause) == wanted);
}

}  // namespace rmproxy::store
