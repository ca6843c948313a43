#include "store/witness.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <boost/endian/arithmetic.hpp>
#include <cstring>
#include <fstream>
#include <system_error>

#include "store/checksum.h"
#include "store/database.h"
#include "store/folder.h"

namespace rmproxy::store {
namespace {

struct Slot {
  using Number = boost::endian::little_uint64_t;

  Number count;
  Number boot;
  Number generation;
  Number salt;
  Number first;
  Number last;
  Number seal;

  std::uint64_t due_seal() const {
    return hash_of({reinterpret_cast<const char*>(this), sizeof *this - sizeof seal});
  }
};

// They take turns, so a kill in the middle of one leaves the other.
using Slots = std::array<Slot, 2>;

// Zero if the kernel does not tell.
std::uint64_t this_boot() {
  static const std::uint64_t boot = [] {
    std::string id;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
    return id.empty() ? 0 : hash_of(id);
  }();
  return boot;
}

std::optional<Slot> newest_slot(const std::filesystem::path& file) {
  Slots slots{};
  std::ifstream(file, std::ios::binary).read(reinterpret_cast<char*>(&slots), sizeof slots);
  std::optional<Slot> newest;
  for (const Slot& slot : slots) {
    if (slot.seal == slot.due_seal() && (!newest || slot.count > newest->count)) newest = slot;
  }
  return newest;
}

Failure cannot_write(const std::filesystem::path& file, int error) {
  return Failure(
      fmt::format("cannot write {}: {}", file.string(), std::generic_category().message(error)));
}

}  // namespace

std::optional<Testimony> Witness::read(const std::filesystem::path& database) {
  const std::optional<Slot> slot = newest_slot(database.string() + witness_suffix);
  if (!slot) return std::nullopt;
  return Testimony{static_cast<Generation>(slot->generation.value()),
                   {slot->salt, LogPosition{slot->first.value()}, LogPosition{slot->last.value()}},
                   slot->boot != 0 && slot->boot == this_boot()};
}

Witness::Witness(const std::filesystem::path& database)
    : path_(database.string() + witness_suffix), notes_(newest_slot(path_).value_or(Slot{}).count) {
  const FileDescriptor file(::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file) throw cannot_write(path_, errno);
  if (const int error = ::posix_fallocate(file.get(), 0, sizeof(Slots)); error != 0) {
    throw cannot_write(path_, error);
  }
  mapping_ = ::mmap(nullptr, sizeof(Slots), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (mapping_ == MAP_FAILED) throw cannot_write(path_, errno);
}

Witness::~Witness() { ::munmap(mapping_, sizeof(Slots)); }

void Witness::note(Generation generation, const LogMark& mark) {
  Slot slot{.count = ++notes_,
            .boot = this_boot(),
            .generation = static_cast<std::uint64_t>(generation),
            .salt = mark.salt,
            .first = static_cast<std::uint64_t>(mark.first),
            .last = static_cast<std::uint64_t>(mark.last)};
  slot.seal = slot.due_seal();
  std::memcpy(&static_cast<Slots*>(mapping_)->at(notes_ % 2), &slot, sizeof slot);
}

void Witness::sync() {
  if (::msync(mapping_, sizeof(Slots), MS_SYNC) != 0) throw cannot_write(path_, errno);
}

void Witness::dismiss() { ::unlink(path_.c_str()); }

}  // namespace rmproxy::store
