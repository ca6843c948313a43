#include "proxy/net/address_space.h"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

namespace rmproxy::net {
namespace {

constexpr std::size_t worth_asking = 128 << 10;
constexpr std::size_t headroom = 64 << 20;

rlim_t cap() {
  rlimit limit{};
  return ::getrlimit(RLIMIT_AS, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

}  // namespace

void adapt_to_address_space_cap() {
#ifdef M_ARENA_MAX
  // Each thread's own arena would take 64 MiB of it.
  if (cap() != RLIM_INFINITY) ::mallopt(M_ARENA_MAX, 1);
#endif
}

bool has_address_space_for(std::size_t size) {
  if (size < worth_asking || cap() == RLIM_INFINITY) return true;
  // Reading how much is in use, unlike a trial mapping, takes none from the other threads.
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * static_cast<std::size_t>(::getpagesize()) + size + headroom <= cap();
}

}  // namespace rmproxy::net
