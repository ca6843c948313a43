// The outcome of a step of non-blocking I/O.
#pragma once

#include <cstddef>

namespace rmproxy::net {

enum class Progress { done, wants_readable, wants_writable, closed, failed };

constexpr bool has_ended(Progress progress) {
  return progress == Progress::closed || progress == Progress::failed;
}

// Bytes may have moved whatever the progress.
struct Transfer {
  std::size_t size = 0;
  Progress progress = Progress::done;
};

}  // namespace rmproxy::net
