#include "store/redo/file.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <cerrno>
#include <system_error>

#include "store/database.h"
#include "store/redo/gathering_vfs.h"

namespace rmproxy::store::sqlite {

File::File(const std::filesystem::path& database, std::string_view suffix, const char* vfs)
    : path_(database.string().append(suffix)),
      names_(sqlite3_create_filename(database.c_str(), "", path_.c_str(), 0, nullptr),
             [](const char* names) { sqlite3_free_filename(const_cast<char*>(names)); }) {
  sqlite3_vfs* system = sqlite3_vfs_find(gathering_vfs(vfs));
  memory_.resize(static_cast<std::size_t>(system->szOsFile) / sizeof(std::max_align_t) + 1);
  // As a log, it takes the database's permissions, and its first sync also syncs its name.
  const int flags = SQLITE_OPEN_WAL | SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
  check(system->xOpen(system, sqlite3_filename_wal(names_.get()), handle(), flags, nullptr),
        "open");
}

File::~File() { handle()->pMethods->xClose(handle()); }

std::uint64_t File::size() {
  sqlite3_int64 size = 0;
  check(handle()->pMethods->xFileSize(handle(), &size), "measure");
  return static_cast<std::uint64_t>(size);
}

std::string File::read(std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  for (std::size_t done = 0; done < size; done += largest_transfer) {
    const std::uint64_t at = offset + done;
    const int code = handle()->pMethods->xRead(
        handle(), &bytes[done],
        static_cast<int>(std::min<std::size_t>(size - done, largest_transfer)),
        static_cast<sqlite3_int64>(at));
    if (code != SQLITE_IOERR_SHORT_READ) check(code, "read");
  }
  return bytes;
}

void File::write(std::uint64_t offset, std::string_view bytes) {
  for (std::size_t done = 0; done < bytes.size(); done += largest_transfer) {
    const std::uint64_t at = offset + done;
    const std::string_view piece = bytes.substr(done, largest_transfer);
    check(handle()->pMethods->xWrite(handle(), piece.data(), static_cast<int>(piece.size()),
                                     static_cast<sqlite3_int64>(at)),
          "write");
  }
}

void File::sync() {
  check(handle()->pMethods->xSync(handle(), SQLITE_SYNC_NORMAL), "write and sync");
}

void File::truncate(std::uint64_t size) {
  check(handle()->pMethods->xTruncate(handle(), static_cast<sqlite3_int64>(size)), "truncate");
}

void File::check(int code, std::string_view action) const {
  if (code == SQLITE_OK) return;
  const std::string cause =
      code == SQLITE_FULL ? sqlite3_errstr(code) : std::generic_category().message(errno);
  throw Failure(fmt::format("cannot {} {}: {}", action, path_, cause));
}

}  // namespace rmproxy::store::sqlite
