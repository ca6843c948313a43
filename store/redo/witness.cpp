#include "store/redo/witness.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <boost/endian/arithmetic.hpp>
#include <fstream>
#include <system_error>

#include "store/database.h"
#include "store/hash.h"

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

// They take turns, so a torn write of one leaves the other.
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
    : path_(database.string() + witness_suffix),
      notes_(newest_slot(path_).value_or(Slot{}).count),
      file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)) {
  if (!file_) throw cannot_write(path_, errno);
}

void Witness::note(Generation generation, const LogMark& mark) {
  Slot slot{.count = ++notes_,
            .boot = this_boot(),
            .generation = static_cast<std::uint64_t>(generation),
            .salt = mark.salt,
            .first = static_cast<std::uint64_t>(mark.first),
            .last = static_cast<std::uint64_t>(mark.last)};
  slot.seal = slot.due_seal();
  const auto offset = static_cast<off_t>(notes_ % 2 * sizeof slot);
  const ssize_t written = ::pwrite(file_.get(), &slot, sizeof slot, offset);
  if (written != sizeof slot) throw cannot_write(path_, written < 0 ? errno : ENOSPC);
}

void Witness::sync() {
  if (::fdatasync(file_.get()) != 0) throw cannot_write(path_, errno);
}

void Witness::dismiss() { ::unlink(path_.c_str()); }

}  // namespace rmproxy::store
