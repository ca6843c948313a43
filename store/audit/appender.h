// Adds blocks to the newest of the audit trail's files, and begins another when that is large or a
// day old. It touches nothing until it has a block.
//
// Promise: what was added before a sync() is on disk. Only a torn end is ever cut off.
// Failure: thrown as a Failure, after which it must be made anew.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "base/files.h"
#include "store/audit/file_format.h"

namespace rmproxy::store::audit {

class Appender {
 public:
  explicit Appender(std::filesystem::path folder, std::uint64_t file_size = 4 << 20)
      : folder_(std::move(folder)), file_size_(file_size) {}

  void add(const AuditBlock& block);
  // For a block that was kept elsewhere through a crash. If it is here, sync() will cover it.
  bool holds(AuditBlockId id);
  void flush();  // So that a reader sees it all.
  void sync();

 private:
  void open_newest();
  void open(FileNumber number);
  [[noreturn]] void fail(std::string_view action);

  std::filesystem::path folder_;
  std::uint64_t file_size_;
  std::optional<FileDescriptor> file_;
  FileNumber number_{};
  Instant begun_at_{};
  std::uint64_t written_ = 0;
  std::uint64_t synced_ = 0;
  std::string unwritten_;

  // What holds() has found out: the files that it has not read, and the blocks in the others.
  std::optional<std::vector<FileNumber>> unread_;
  std::set<AuditBlockId> held_;
};

}  // namespace rmproxy::store::audit
