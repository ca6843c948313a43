// Descriptors, and whole writes and mappings of them. On failure, errno has the cause.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <optional>

#include "base/bytes.h"

namespace rmproxy {

class FileDescriptor {
 public:
  explicit FileDescriptor(int descriptor) : descriptor_(descriptor) {}
  FileDescriptor(FileDescriptor&& other) noexcept : descriptor_(other.release()) {}
  ~FileDescriptor() {
    if (descriptor_ >= 0) ::close(descriptor_);
  }

  int get() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }
  explicit operator bool() const { return descriptor_ >= 0; }

 private:
  int descriptor_;
};

inline bool write_all(const FileDescriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

inline std::optional<Bytes> map_file(const FileDescriptor& file, std::size_t size) {
  if (size == 0) return Bytes();
  void* const address = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) return std::nullopt;
  const std::shared_ptr<void> mapping(address, [size](void* at) { ::munmap(at, size); });
  return Bytes(mapping, {static_cast<const char*>(address), size});
}

}  // namespace rmproxy
