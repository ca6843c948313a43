#include "tests/store/fragile_disk.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <utility>

namespace rmproxy::store::testing {

namespace fs = std::filesystem;

constexpr std::size_t sector_size = 512;

struct FragileDisk::Handle : sqlite3_file {
  FragileDisk* disk;
  File* file;

  static Handle& of(sqlite3_file* file) { return *static_cast<Handle*>(file); }

  static int read(sqlite3_file* handle, void* buffer, int size, sqlite3_int64 offset) {
    const std::string& content = of(handle).file->cached;
    std::memset(buffer, 0, size);
    const std::size_t copied = content.copy(static_cast<char*>(buffer), size,
                                            std::min<std::size_t>(offset, content.size()));
    return copied == static_cast<std::size_t>(size) ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
  }

  static int write(sqlite3_file* handle, const void* bytes, int size, sqlite3_int64 offset) {
    return of(handle).disk->change(
        *of(handle).file,
        {static_cast<std::size_t>(offset), std::string(static_cast<const char*>(bytes), size)});
  }

  static int truncate(sqlite3_file* handle, sqlite3_int64 size) {
    return of(handle).disk->change(*of(handle).file, {static_cast<std::size_t>(size)});
  }

  static int sync(sqlite3_file* handle, int /*flags*/) {
    return of(handle).disk->sync(*of(handle).file);
  }

  static int answer_zero(sqlite3_file* /*handle*/, int* result) {
    *result = 0;
    return SQLITE_OK;
  }

  static int size(sqlite3_file* handle, sqlite3_int64* result) {
    *result = static_cast<sqlite3_int64>(of(handle).file->cached.size());
    return SQLITE_OK;
  }

  static constexpr sqlite3_io_methods methods = {
      .iVersion = 1,
      .xClose = [](sqlite3_file*) { return SQLITE_OK; },
      .xRead = read,
      .xWrite = write,
      .xTruncate = truncate,
      .xSync = sync,
      .xFileSize = size,
      .xLock = [](sqlite3_file*, int) { return SQLITE_OK; },
      .xUnlock = [](sqlite3_file*, int) { return SQLITE_OK; },
      .xCheckReservedLock = answer_zero,
      .xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; },
      .xSectorSize = [](sqlite3_file*) { return 4096; },
      .xDeviceCharacteristics = [](sqlite3_file*) { return SQLITE_IOCAP_POWERSAFE_OVERWRITE; }};
};

namespace {

// The store's own file system keeps a copy of the first sqlite3_vfs that has our name.
FragileDisk* current = nullptr;

}  // namespace

FragileDisk::FragileDisk(unsigned seed) : sqlite3_vfs(*sqlite3_vfs_find(nullptr)), chance_(seed) {
  current = this;
  zName = name;
  szOsFile = sizeof(Handle);
  xOpen = [](sqlite3_vfs*, const char* path, sqlite3_file* file, int flags, int* granted) {
    Handle::of(file) = {{&Handle::methods}, current, &current->files_[path]};
    Handle::of(file).file->is_new = (flags & SQLITE_OPEN_MAIN_DB) == 0;
    if (granted != nullptr) *granted = flags;
    return SQLITE_OK;
  };
  // SQLite takes an empty journal or log for none, so a deletion is a truncation.
  xDelete = [](sqlite3_vfs*, const char* path, int syncs) {
    File& file = current->files_[path];
    const int result = current->change(file, {});
    return result == SQLITE_OK && syncs != 0 ? current->sync(file) : result;
  };
  xAccess = [](sqlite3_vfs*, const char* path, int, int* exists) {
    *exists = current->files_[path].cached.empty() ? 0 : 1;
    return SQLITE_OK;
  };
  sqlite3_vfs_register(this, 0);
}

FragileDisk::~FragileDisk() {
  sqlite3_vfs_unregister(this);
  current = nullptr;
}

bool FragileDisk::step_works() {
  ++steps_;
  return steps_ != failing_ && (dead_from_ == 0 || steps_ < dead_from_);
}

void FragileDisk::apply(const Change& change, std::string& content) {
  if (change.bytes.empty()) {
    content.resize(change.offset);
    return;
  }
  content.resize(std::max(content.size(), change.offset + change.bytes.size()));
  content.replace(change.offset, change.bytes.size(), change.bytes);
}

int FragileDisk::change(File& file, Change change) {
  if (!step_works()) return steps_ % 2 == 0 ? SQLITE_FULL : SQLITE_IOERR_WRITE;
  apply(change, file.cached);
  file.unsynced.push_back(std::move(change));
  return SQLITE_OK;
}

int FragileDisk::sync(File& file) {
  if (!step_works()) {
    const auto is_write = [](const Change& change) { return !change.bytes.empty(); };
    if (steps_ == failing_) std::erase_if(file.unsynced, is_write);
    return SQLITE_IOERR_FSYNC;
  }
  for (const Change& change : std::exchange(file.unsynced, {})) apply(change, file.synced);
  if (!std::exchange(file.is_new, false)) return SQLITE_OK;
  for (auto& [path, other] : files_) {
    if (other.cached.empty()) other = {};
  }
  return SQLITE_OK;
}

bool FragileDisk::write_body(const fs::path& path, std::string_view bytes) {
  File& file = bodies_[path];
  return change(file, {file.cached.size(), std::string(bytes)}) == SQLITE_OK;
}

bool FragileDisk::sync_body(const fs::path& path) {
  if (!fs::is_directory(path)) return sync(bodies_[path]) == SQLITE_OK;
  if (!step_works()) return false;
  synced_names_ = {fs::directory_iterator(path), fs::directory_iterator()};
  std::erase_if(bodies_, [&](const auto& body) { return !synced_names_.contains(body.first); });
  return true;
}

void FragileDisk::lose_unsynced(File& file, Loss loss) {
  for (const Change& change : std::exchange(file.unsynced, {})) {
    if (loss == Loss::all) break;
    const bool is_torn = loss == Loss::some_sectors && !change.bytes.empty();
    if (!is_torn && chance_() % 3 != 0) apply(change, file.synced);
    for (std::size_t start = 0; is_torn && start < change.bytes.size(); start += sector_size) {
      if (chance_() % 16 == 0) continue;
      apply({change.offset + start, change.bytes.substr(start, sector_size)}, file.synced);
    }
  }
  file.cached = file.synced;
}

// A name that was made or removed since the folder's last sync may be there or not.
void FragileDisk::restart_bodies(Loss loss) {
  for (auto& [path, file] : bodies_) {
    lose_unsynced(file, loss);
    const bool is_sure = fs::remove(path) && synced_names_.contains(path);
    if (is_sure || loss == Loss::some_sectors) {
      std::ofstream(path, std::ios::binary) << file.synced;
      synced_names_.insert(path);
    }
  }
}

void FragileDisk::restart(Loss loss) {
  for (auto& [path, file] : files_) lose_unsynced(file, loss);
  restart_bodies(loss);
  dead_from_ = failing_ = 0;
}

namespace {

// Empty unless there is a fragile disk, and this is a body file or their folder.
fs::path body_path_of(int descriptor) {
  if (current == nullptr) return {};
  const fs::path path = fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor));
  return path.filename() == "bodies" || path.parent_path().filename() == "bodies" ? path : "";
}

int input_output_error() {
  errno = EIO;
  return -1;
}

int sync_through_disk(int descriptor, int (*real_sync)(int)) {
  if (current == nullptr) return real_sync(descriptor);
  const fs::path path = body_path_of(descriptor);
  return path.empty() || current->sync_body(path) ? 0 : input_output_error();
}

}  // namespace

// The linker's --wrap sends the store's own calls here, so it is tested just as it is shipped.
ssize_t real_write(int descriptor, const char* bytes, std::size_t size) asm("__real_write");
ssize_t fragile_write(int descriptor, const char* bytes, std::size_t size) asm("__wrap_write");
int real_fdatasync(int descriptor) asm("__real_fdatasync");
int fragile_fdatasync(int descriptor) asm("__wrap_fdatasync");
int real_fsync(int descriptor) asm("__real_fsync");
int fragile_fsync(int descriptor) asm("__wrap_fsync");

ssize_t fragile_write(int descriptor, const char* bytes, std::size_t size) {
  const fs::path path = body_path_of(descriptor);
  if (!path.empty() && !current->write_body(path, {bytes, size})) return input_output_error();
  return real_write(descriptor, bytes, size);
}

int fragile_fdatasync(int descriptor) { return sync_through_disk(descriptor, real_fdatasync); }
int fragile_fsync(int descriptor) { return sync_through_disk(descriptor, real_fsync); }

}  // namespace rmproxy::store::testing
