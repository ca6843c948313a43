#include "store/sqlite/working_copy.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "store/damage.h"
#include "store/redo/witness.h"

namespace rmproxy::store {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t readable_unit = 4096;

std::system_error cannot(std::string_view action, const fs::path& path) {
  return {errno, std::generic_category(), fmt::format("cannot {} {}", action, path.string())};
}

void copy_what_is_readable(const fs::path& file, const fs::path& folder) {
  if (!fs::exists(file)) return;
  const FileDescriptor from(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!from) throw cannot("read", file);
  std::ofstream to(folder / file.filename(), std::ios::binary);
  bool is_whole = true;
  for (std::uintmax_t at = 0, size = fs::file_size(file); at < size && to; at += readable_unit) {
    std::array<char, readable_unit> block{};
    if (::pread(from.get(), block.data(), block.size(), static_cast<off_t>(at)) < 0) {
      if (errno != EIO) throw cannot("read", file);
      is_whole = false;
    }
    to.write(block.data(), static_cast<std::streamsize>(std::min(readable_unit, size - at)));
  }
  if (!to.flush()) throw cannot("write", folder / file.filename());
  if (!is_whole) report_damage(folder, "the disk cannot read part of " + file.filename().string());
}

}  // namespace

Result<std::shared_ptr<const Folder>> lock_for_reading(const fs::path& path) {
  const fs::path file = path / "lock";
  FileDescriptor lock(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!lock && errno != ENOENT) return Error{cannot("open", file).what()};
  if (lock && ::flock(lock.get(), LOCK_SH | LOCK_NB) != 0) {
    return Error{
        fmt::format("the store {} is in use by another rmproxy process\n"
                    "To check a running proxy, make a backup and check that: rmproxy store backup",
                    path.string())};
  }
  return std::make_shared<const Folder>(fs::absolute(path), std::move(lock));
}

WorkingCopy::WorkingCopy(const Folder& original, const fs::path& place) {
  std::string name = place / "rmproxy-copy-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw cannot("create", name);
  path_ = name;
  remover_.reset(&path_);

  copy_what_is_readable(original.path() / damage_report_name, path_);
  for (const char* suffix : {"", "-wal", "-journal", redo_suffix, witness_suffix}) {
    copy_what_is_readable(original.database_file().string() + suffix, path_);
  }
  fs::create_directory_symlink(original.bodies(), path_ / original.bodies().filename());
  Result<std::shared_ptr<Folder>> opened = Folder::open(path_);
  if (!opened) throw Failure(opened.error().message);
  folder_ = std::move(*opened);
}

void WorkingCopy::remove(const fs::path* path) {
  std::error_code left_behind;
  fs::remove_all(*path, left_behind);
}

}  // namespace rmproxy::store
