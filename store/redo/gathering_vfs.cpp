#include "store/redo/gathering_vfs.h"

#include <sqlite3.h>

#include <map>
#include <mutex>
#include <new>
#include <string>
#include <vector>

#include "store/database.h"

namespace rmproxy::store::sqlite {
namespace {

constexpr int largest_worth_gathering = 16 << 10;
constexpr int log_growth = 8 * largest_transfer;

// The base file system's own file lies right after this one.
struct GatheringFile : sqlite3_file {
  std::vector<char> gathered;
  sqlite3_int64 start = 0;
  bool is_log = false;
  sqlite3_int64 filled = 0;  // The size of the log on disk.

  sqlite3_file* base() { return reinterpret_cast<sqlite3_file*>(this + 1); }
  sqlite3_int64 end() const { return start + static_cast<sqlite3_int64>(gathered.size()); }

  int write(const void* data, int size, sqlite3_int64 offset) {
    const int result = base()->pMethods->xWrite(base(), data, size, offset);
    if (result == SQLITE_OK && is_log) fill_beyond(offset + size);
    return result;
  }

  int flush() {
    if (gathered.empty()) return SQLITE_OK;
    const int result = write(gathered.data(), static_cast<int>(gathered.size()), start);
    gathered.clear();
    return result;
  }

  // A sync takes several times as long if the file has grown, so the log grows in large steps.
  // Zeros are no valid frame, and it does not matter if there is no room for them.
  void fill_beyond(sqlite3_int64 written) {
    if (written <= filled || base()->pMethods->xFileSize(base(), &filled) != SQLITE_OK) return;
    if (written < filled) return;
    static const std::vector<char> zeros(largest_transfer);
    while (filled < written + log_growth &&
           base()->pMethods->xWrite(base(), zeros.data(), largest_transfer, filled) == SQLITE_OK) {
      filled += largest_transfer;
    }
  }
};

GatheringFile& gathering(sqlite3_file* file) { return *static_cast<GatheringFile*>(file); }

// Passes a call on to the base file, after what was gathered.
template <auto method, typename... Arguments>
int after_flush(sqlite3_file* file, Arguments... arguments) {
  if (const int result = gathering(file).flush(); result != SQLITE_OK) return result;
  sqlite3_file* base = gathering(file).base();
  return (base->pMethods->*method)(base, arguments...);
}

template <auto method, typename... Arguments>
int directly(sqlite3_file* file, Arguments... arguments) {
  sqlite3_file* base = gathering(file).base();
  return (base->pMethods->*method)(base, arguments...);
}

int gather(sqlite3_file* handle, const void* data, int size, sqlite3_int64 offset) {
  GatheringFile& file = gathering(handle);
  const bool is_large = size > largest_worth_gathering;
  if (is_large || offset != file.end() || file.gathered.size() + size > largest_transfer) {
    if (const int result = file.flush(); result != SQLITE_OK) return result;
    if (is_large) return file.write(data, size, offset);
    file.start = offset;
  }
  const auto* bytes = static_cast<const char*>(data);
  file.gathered.insert(file.gathered.end(), bytes, bytes + size);
  return SQLITE_OK;
}

int truncate_file(sqlite3_file* file, sqlite3_int64 size) {
  const int result = after_flush<&sqlite3_io_methods::xTruncate>(file, size);
  gathering(file).filled = 0;
  return result;
}

int close_file(sqlite3_file* file) {
  const int flushed = gathering(file).flush();
  const int closed = directly<&sqlite3_io_methods::xClose>(file);
  gathering(file).gathered = std::vector<char>();
  return flushed != SQLITE_OK ? flushed : closed;
}

constexpr sqlite3_io_methods gathering_methods = {
    .iVersion = 1,
    .xClose = close_file,
    .xRead = after_flush<&sqlite3_io_methods::xRead>,
    .xWrite = gather,
    .xTruncate = truncate_file,
    .xSync = after_flush<&sqlite3_io_methods::xSync>,
    .xFileSize = after_flush<&sqlite3_io_methods::xFileSize>,
    .xLock = directly<&sqlite3_io_methods::xLock>,
    .xUnlock = directly<&sqlite3_io_methods::xUnlock>,
    .xCheckReservedLock = directly<&sqlite3_io_methods::xCheckReservedLock>,
    .xFileControl = directly<&sqlite3_io_methods::xFileControl>,
    .xSectorSize = directly<&sqlite3_io_methods::xSectorSize>,
    .xDeviceCharacteristics = directly<&sqlite3_io_methods::xDeviceCharacteristics>,
};

// A copy of the base file system that differs only in how it opens a file.
struct GatheringVfs : sqlite3_vfs {
  sqlite3_vfs* base = nullptr;
  std::string name;
};

int open_file(sqlite3_vfs* vfs, const char* path, sqlite3_file* memory, int flags, int* out_flags) {
  sqlite3_vfs* base = static_cast<GatheringVfs*>(vfs)->base;
  auto* file = new (memory) GatheringFile();
  file->is_log = (flags & SQLITE_OPEN_WAL) != 0;
  const int result = base->xOpen(base, path, file->base(), flags, out_flags);
  file->pMethods = file->base()->pMethods != nullptr ? &gathering_methods : nullptr;
  return result;
}

}  // namespace

const char* gathering_vfs(const char* base_name) {
  static std::mutex mutex;
  static std::map<std::string, GatheringVfs> made;
  sqlite3_vfs* base = sqlite3_vfs_find(base_name);
  if (base == nullptr) throw Failure("SQLite has no such file system");

  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = made.try_emplace(base->zName);
  GatheringVfs& vfs = entry->second;
  if (is_new) {
    static_cast<sqlite3_vfs&>(vfs) = *base;
    vfs.name = "gathering-" + entry->first;
    vfs.zName = vfs.name.c_str();
    vfs.szOsFile += sizeof(GatheringFile);
    vfs.xOpen = open_file;
    sqlite3_vfs_register(&vfs, 0);
  }
  vfs.base = base;
  return vfs.zName;
}

}  // namespace rmproxy::store::sqlite
