// How much a message may ask of the proxy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "proxy/soap/fault.h"

namespace rmproxy::soap {

struct Limits {
  std::size_t max_message_size = 64 << 20;  // Also after decompression.
  std::size_t max_header_size = 1 << 20;
  std::size_t max_depth = 256;
};

// For a message that kept to the limits when it was accepted.
inline constexpr std::size_t no_limit = SIZE_MAX / 2;

// `subject` is what is too large, such as "The message".
inline Fault too_large(const std::string& subject, std::size_t max_message_size) {
  return {.reason = subject + " is larger than limits.max_message_size, which is " +
                    std::to_string(max_message_size) + " bytes.",
          .http_status = 413};
}

}  // namespace rmproxy::soap
