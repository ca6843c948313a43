#include "proxy/net/overflow.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace rmproxy::net {

std::unique_ptr<Overflow> Overflow::open(const Place& place, std::size_t capacity) {
  struct statvfs disk {};
  if (::statvfs(place.folder.c_str(), &disk) != 0 ||
      disk.f_bavail * disk.f_frsize < place.reserve + capacity) {
    return nullptr;
  }
  std::string name = place.folder + "/overflow-XXXXXX";
  const int descriptor = ::mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) return nullptr;
  ::unlink(name.c_str());
  auto file = std::make_unique<Overflow>(descriptor);
  if (::fallocate(descriptor, 0, 0, static_cast<off_t>(capacity)) != 0 && errno != EOPNOTSUPP) {
    return nullptr;
  }
  return file;
}

Overflow::~Overflow() { ::close(descriptor_); }

bool Overflow::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    bytes.remove_prefix(static_cast<std::size_t>(written));
    size_ += static_cast<std::size_t>(written);
  }
  return true;
}

std::optional<Bytes> Overflow::take() const {
  if (size_ == 0) return Bytes();
  if (::ftruncate(descriptor_, static_cast<off_t>(size_)) != 0) return std::nullopt;
  void* const address = ::mmap(nullptr, size_, PROT_READ, MAP_SHARED, descriptor_, 0);
  if (address == MAP_FAILED) return std::nullopt;
  const std::shared_ptr<void> mapping(address, [size = size_](void* at) { ::munmap(at, size); });
  return Bytes(mapping, {static_cast<const char*>(address), size_});
}

}  // namespace rmproxy::net
