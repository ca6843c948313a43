#include "base/base64.h"

#include <openssl/evp.h>

#include <algorithm>
#include <climits>

namespace rmproxy {

std::string to_base64(std::string_view bytes) {
  constexpr std::size_t step = 3 << 20;  // OpenSSL counts in an int, and pads unless 3 divides it.
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  for (std::size_t at = 0; at < bytes.size(); at += step) {
    const std::string_view piece = bytes.substr(at, step);
    EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()) + at / 3 * 4,
                    reinterpret_cast<const unsigned char*>(piece.data()),
                    static_cast<int>(piece.size()));
  }
  return text;
}

// OpenSSL's decoder for text in lines takes four times as long as this one, which knows neither
// white space nor padding.
std::optional<std::string> from_base64(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  const auto occurs = [&](char c) { return text.find(c) != std::string_view::npos; };
  if (std::ranges::any_of(spaces, occurs)) {
    std::string joined(text);
    std::erase_if(joined, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
    return from_base64(joined);
  }
  const std::string_view padding = text.substr(std::min(text.find('='), text.size()));
  if (text.size() > INT_MAX || !std::string_view("==").starts_with(padding)) return std::nullopt;
  std::string bytes(text.size() / 4 * 3, '\0');
  if (text.size() % 4 != 0 || EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                              reinterpret_cast<const unsigned char*>(text.data()),
                                              static_cast<int>(text.size())) != std::ssize(bytes)) {
    return std::nullopt;
  }
  bytes.resize(bytes.size() - padding.size());
  return bytes;
}

}  // namespace rmproxy
