#include "proxy/net/overflow.h"

#include <fcntl.h>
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

bool Overflow::append(std::string_view bytes) {
  size_ += bytes.size();
  return write_all(file_, bytes);
}

std::optional<Bytes> Overflow::take() const {
  const bool is_cut = ::ftruncate(file_.get(), static_cast<off_t>(size_)) == 0;
  return is_cut ? map_file(file_, size_) : std::nullopt;
}

}  // namespace rmproxy::net
