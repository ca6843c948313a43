// A ring of records in one file. Each record is a batch, and costs one write and one sync.
//
// Promise: replay() gives every record from the mark's `first` on that was appended, and never a
//          part of one. What is missing from the middle is reported, not passed over.
// Failure: thrown as a Failure.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>

#include "store/redo/file.h"

namespace rmproxy::store {

// Where a record starts: the lap of the ring, then the offset in the file. It only ever grows.
enum class LogPosition : std::uint64_t {
  none = 0,
  end = std::numeric_limits<std::uint64_t>::max()
};

constexpr LogPosition operator+(LogPosition position, std::uint64_t bytes) {
  return LogPosition{static_cast<std::uint64_t>(position) + bytes};
}

// Some bytes of a record.
struct Extent {
  LogPosition record{};
  std::uint64_t offset = 0;
  std::uint32_t size = 0;
};

// What it takes to replay a log. Its owner keeps this durable elsewhere.
struct LogMark {
  std::uint64_t salt = 0;  // Tells its records from an earlier log's, and from a body's bytes.
  LogPosition first{};
  LogPosition last{};  // The log is known to reach this record.
};

struct Replayed {
  LogPosition reached{};
  bool ends_torn = false;   // A last record was left out.
  bool has_damage = false;  // One that was given out fails its checksum.
};

class RedoLog {
 public:
  RedoLog(const std::filesystem::path& database, const char* vfs);

  // The mark may be that of an earlier owner of the file, until something is appended.
  // No record up to `synced` is taken for a torn one, unless the file ends within it.
  using Use = std::function<void(std::string_view)>;
  Replayed replay(const LogMark& mark, LogPosition synced, const Use& use);
  // Gives out what there is, past any gap. False if something is missing.
  bool salvage(const LogMark& mark, const Use& use);

  // The next record is drafted, placed and then appended. Add to the draft at its end.
  std::string& draft();
  // It starts a new lap rather than make the file larger than `capacity`.
  LogPosition place(std::uint64_t capacity);
  // Appending what was placed overwrites records before this one.
  LogPosition first_spared() const;
  void append();

  // Of a record that was appended or placed. It lasts until the next call.
  std::string_view read(const Extent& extent);

  LogPosition next() const { return next_; }
  LogMark mark_from(LogPosition first) const { return {salt_, first, last_}; }

  // For each of these, no record may be needed any more.
  // While a mark refers to the file it has a block at least, so that its loss is noticed.
  void establish();
  void empty();    // Gives most of its space back.
  void abolish();  // Leaves a stub, so that the loss of the database is noticed.

 private:
  sqlite::File file_;
  std::uint64_t salt_;
  LogPosition next_;
  LogPosition last_{};
  std::string draft_;
  std::string read_;
};

}  // namespace rmproxy::store
