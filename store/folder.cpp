#include "store/folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "store/checksum.h"

namespace rmproxy::store {
namespace {

namespace fs = std::filesystem;

Error system_error(std::string_view action, const fs::path& path) {
  return {fmt::format("cannot {} {}: {}", action, path.string(),
                      std::generic_category().message(errno))};
}

// Makes each missing folder of `path`, durably.
Result<> make_folders(const fs::path& path) {
  if (::access(path.c_str(), F_OK) == 0) return {};
  if (Result<> parent = make_folders(path.parent_path()); !parent) return parent;
  if ((::mkdir(path.c_str(), S_IRWXU) != 0 && errno != EEXIST) || !sync_path(path.parent_path())) {
    return system_error("create", path);
  }
  return {};
}

}  // namespace

bool sync_path(const fs::path& path) {
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file && ::fsync(file.get()) == 0;
}

bool has_content(const fs::path& path) {
  std::error_code absent;
  return !fs::is_empty(path, absent) && !absent;
}

BodyFile::~BodyFile() {
  if (!claimed_) ::unlink(path_.c_str());
}

Result<std::shared_ptr<Folder>> Folder::open(const fs::path& path) {
  const fs::path folder = fs::absolute(path);
  if (Result<> made = make_folders(folder / "bodies"); !made) return made.error();

  const fs::path lock_file = folder / "lock";
  FileDescriptor lock(::open(lock_file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!lock) return system_error("open", lock_file);
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    return Error{fmt::format(
        "the store {} is in use by another rmproxy process; stop that one, or set another "
        "[store] path",
        folder.string())};
  }

  // SQLite would create its file readable by all, and its log takes the same permissions.
  auto opened = std::make_shared<Folder>(folder, std::move(lock));
  const fs::path database = opened->database_file();
  if (!FileDescriptor(::open(database.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)) ||
      !sync_path(folder)) {
    return system_error("open", database);
  }
  return opened;
}

Folder::Folder(fs::path path, FileDescriptor lock)
    : path_(std::move(path)), lock_(std::move(lock)) {}

std::uint64_t Folder::free_space() const {
  std::error_code error;
  const fs::space_info space = fs::space(path_, error);
  return error ? 0 : space.available;
}

Result<std::shared_ptr<BodyFile>> Folder::write_body(const Bytes& head, const Bytes& tail) const {
  std::string name = bodies() / "XXXXXX";
  const FileDescriptor file(::mkostemp(name.data(), O_CLOEXEC));
  if (!file) return system_error("create a file in", bodies());

  const bool written = write_all(file, head.view()) && write_all(file, tail.view()) &&
                       ::fdatasync(file.get()) == 0 && sync_path(bodies());
  const Result<Bytes> content =
      written ? read_body(fs::path(name).filename().native()) : system_error("write", name);
  if (!content) {
    ::unlink(name.c_str());
    return content.error();
  }
  return std::make_shared<BodyFile>(name, *content, checksum_of(head, tail));
}

Result<Bytes> Folder::read_body(std::string_view name) const {
  const fs::path path = bodies() / name;
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno == ENOENT) return Bytes();
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) return system_error("read", path);
  const std::optional<Bytes> content = map_file(file, static_cast<std::size_t>(status.st_size));
  return content ? Result<Bytes>(*content) : system_error("map", path);
}

}  // namespace rmproxy::store
