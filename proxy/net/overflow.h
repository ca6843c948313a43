// A nameless file for a body that the memory budget has no room for. Nothing is synced, and the
// file goes with this object or with the bytes taken from it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"

namespace rmproxy::net {

class Overflow {
 public:
  struct Place {
    std::string folder;         // Empty: there is none.
    std::uint64_t reserve = 0;  // Bytes of its disk that must stay free.
  };

  // Null unless `capacity` bytes can be set aside, so that a full disk fails no later append().
  static std::unique_ptr<Overflow> open(const Place& place, std::size_t capacity);
  explicit Overflow(int descriptor) : file_(descriptor) {}

  bool append(std::string_view bytes);
  // Mapped, so it takes no heap.
  std::optional<Bytes> take() const;

 private:
  FileDescriptor file_;
  std::size_t size_ = 0;
};

}  // namespace rmproxy::net
