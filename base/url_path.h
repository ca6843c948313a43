// Makes what people write fit for a URL, by escaping spaces and all that is not ASCII.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace rmproxy {

inline std::string encode_path(std::string_view path) {
  std::string encoded;
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    encoded += byte > ' ' && byte < 0x7F ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return encoded;
}

}  // namespace rmproxy
