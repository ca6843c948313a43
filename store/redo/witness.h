// A small file that says how far the tables and the redo log had come, so that a missing, cut or
// older one of them shows after a crash. It is written with each batch, but not synced.
//
// Promise: it never tells of more than was synced. After a kill it is exact; after a power cut it
//          may be behind, by as long as the kernel keeps a page unwritten.
// Failure: thrown as a Failure.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include "store/folder.h"
#include "store/redo/log.h"

namespace rmproxy::store {

inline constexpr const char* witness_suffix = "-witness";

// Counts the tables' commits that moved the mark, and wraps round. It is SQLite's application_id,
// which lies in the first page and so can be read from the database and its log apart.
enum class Generation : std::uint32_t {};

constexpr std::int32_t operator-(Generation a, Generation b) {
  return static_cast<std::int32_t>(static_cast<std::uint32_t>(a) - static_cast<std::uint32_t>(b));
}

struct Testimony {
  Generation generation{};
  LogMark mark;  // As that generation has it, but `last` is the newest record.
  bool is_exact = false;
};

class Witness {
 public:
  // Nothing if the file is missing or damaged.
  static std::optional<Testimony> read(const std::filesystem::path& database);

  // Makes the file if there is none, and leaves what it says.
  explicit Witness(const std::filesystem::path& database);

  void note(Generation generation, const LogMark& mark);
  void sync();
  void dismiss();  // Once the database holds everything.

 private:
  std::filesystem::path path_;
  std::uint64_t notes_;
  FileDescriptor file_;
};

}  // namespace rmproxy::store
