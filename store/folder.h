// The store's folder: made for its owner alone, and used by one process at a time.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "base/files.h"
#include "base/result.h"

namespace rmproxy::store {

// A body of this size or more goes to a file, since a large row would stall every commit.
inline constexpr std::size_t large_body_size = 256 << 10;

// After the name of the database, that of its redo log.
inline constexpr const char* redo_suffix = "-redo";

// The audit trail's folder, and what the names of its files end in.
inline constexpr const char* audit_name = "audit";
inline constexpr const char* audit_extension = ".audit";

// Of a file or a folder. If false, errno says why.
bool sync_path(const std::filesystem::path& path);

// False for a file or a folder that is empty or missing.
bool has_content(const std::filesystem::path& path);

// A large body on disk. The file goes with this object unless a message has claimed it.
class BodyFile {
 public:
  BodyFile(std::filesystem::path path, Bytes content, std::uint64_t checksum)
      : path_(std::move(path)), content_(std::move(content)), checksum_(checksum) {}
  BodyFile(const BodyFile&) = delete;
  BodyFile& operator=(const BodyFile&) = delete;
  ~BodyFile();

  std::string name() const { return path_.filename(); }
  const Bytes& content() const { return content_; }  // Mapped, so it takes no heap.
  std::uint64_t checksum() const { return checksum_; }
  void claim() { claimed_ = true; }

 private:
  std::filesystem::path path_;
  Bytes content_;
  std::uint64_t checksum_;
  bool claimed_ = false;
};

// Safe to use from any thread.
class Folder {
 public:
  // Refuses a folder that another process is using.
  static Result<std::shared_ptr<Folder>> open(const std::filesystem::path& path);
  Folder(std::filesystem::path path, FileDescriptor lock);

  static std::filesystem::path database_file_in(const std::filesystem::path& folder) {
    return folder / "rmproxy.db";
  }
  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path database_file() const { return database_file_in(path_); }
  std::filesystem::path bodies() const { return path_ / "bodies"; }
  std::filesystem::path audit() const { return path_ / audit_name; }
  std::uint64_t free_space() const;

  // Writes and syncs the file and its name. Slow: keep it off the network and writer threads.
  Result<std::shared_ptr<BodyFile>> write_body(const Bytes& head, const Bytes& tail) const;
  // A missing file reads as empty, which its checksum then shows.
  Result<Bytes> read_body(std::string_view name) const;

 private:
  std::filesystem::path path_;
  FileDescriptor lock_;
};

}  // namespace rmproxy::store
