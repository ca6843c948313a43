// A file beside the database, reached through the same SQLite file system. So it is gathered and
// grown like SQLite's own log, and a test that cuts the power cuts it for both.
//
// Failure: thrown as a Failure.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct sqlite3_file;

namespace rmproxy::store::sqlite {

class File {
 public:
  // Opens or makes the database's name plus `suffix`, which starts with a hyphen.
  File(const std::filesystem::path& database, std::string_view suffix, const char* vfs);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  std::uint64_t size();
  std::string read(std::uint64_t offset, std::size_t size);  // Past the end there are zeros.
  void write(std::uint64_t offset, std::string_view bytes);
  void sync();
  void truncate(std::uint64_t size);

 private:
  sqlite3_file* handle() { return reinterpret_cast<sqlite3_file*>(memory_.data()); }
  void check(int code, std::string_view action) const;

  std::string path_;
  std::unique_ptr<const char, void (*)(const char*)> names_;
  std::vector<std::max_align_t> memory_;
};

}  // namespace rmproxy::store::sqlite
