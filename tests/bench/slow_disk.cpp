// A library to preload, which makes each sync take at least 5 ms and counts it by adding a byte to
// the file that SYNC_LOG names.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <thread>

namespace {

int sync_slowly(long call, int descriptor) {
  static const int log = open(std::getenv("SYNC_LOG"), O_WRONLY | O_CREAT | O_APPEND, 0600);
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(5);
  const auto result = static_cast<int>(syscall(call, descriptor));
  std::this_thread::sleep_until(end);
  return write(log, ".", 1) == 1 ? result : -1;
}

}  // namespace

extern "C" int fsync(int descriptor) { return sync_slowly(SYS_fsync, descriptor); }
extern "C" int fdatasync(int descriptor) { return sync_slowly(SYS_fdatasync, descriptor); }
