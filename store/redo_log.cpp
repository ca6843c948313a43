#include "store/redo_log.h"

#include <algorithm>
#include <boost/endian/arithmetic.hpp>
#include <cstring>
#include <map>
#include <random>

#include "store/checksum.h"
#include "store/database.h"
#include "store/folder.h"

namespace rmproxy::store {
namespace {

// A record starts a block, so writing one never disturbs a page that an earlier one lies in.
constexpr std::uint64_t block_size = 4096;
constexpr std::uint64_t lap_size = std::uint64_t{1} << 40;
constexpr std::uint64_t file_worth_keeping = 2 << 20;
constexpr std::size_t draft_worth_keeping = 16 << 20;

std::uint64_t number_of(LogPosition position) { return static_cast<std::uint64_t>(position); }
std::uint64_t offset_of(LogPosition position) { return number_of(position) % lap_size; }

LogPosition next_lap_after(LogPosition position) {
  return LogPosition{number_of(position) - offset_of(position) + lap_size};
}

struct RecordHeader {
  using Number = boost::endian::little_uint64_t;

  Number position;
  Number previous;
  Number size;
  Number checksum;  // Of what follows the header.
  Number seal;      // Of the fields above.

  std::uint64_t seal_with(std::uint64_t salt) const {
    return hash_of({reinterpret_cast<const char*>(this), sizeof *this - sizeof seal}, salt);
  }
};

// Every block is looked at, so that a damaged header cannot pass for the end of the log.
std::map<LogPosition, RecordHeader> find_records(sqlite::File& file, const LogMark& mark) {
  std::map<LogPosition, RecordHeader> found;
  for (std::uint64_t offset = 0, end = file.size(); offset < end; offset += block_size) {
    RecordHeader header{};
    std::memcpy(&header, file.read(offset, sizeof header).data(), sizeof header);
    const LogPosition position{header.position.value()};
    if (header.seal == header.seal_with(mark.salt) && position >= mark.first &&
        offset_of(position) == offset) {
      found.emplace(position, header);
    }
  }
  return found;
}

Failure records_missing() {
  return Failure(
      "records are missing from its redo log, rmproxy.db-redo; if the store was copied, copy the "
      "whole folder, and otherwise restore a backup");
}

}  // namespace

RedoLog::RedoLog(const std::filesystem::path& database, const char* vfs)
    : file_(database, redo_suffix, vfs), next_(next_lap_after(LogPosition::none)) {
  std::random_device source;
  salt_ = std::uniform_int_distribution<std::uint64_t>()(source);
}

void RedoLog::replay(const LogMark& mark, const std::function<void(std::string_view)>& use) {
  if (file_.size() == 0) throw records_missing();
  const std::map<LogPosition, RecordHeader> records = find_records(file_, mark);
  const auto is_earlier = [&](LogPosition position) { return position < mark.first; };
  LogPosition reached{};
  for (const auto& [position, header] : records) {
    const LogPosition previous{header.previous.value()};
    if (reached == LogPosition::none ? !is_earlier(previous) : previous != reached) {
      throw records_missing();
    }
    const std::string content = file_.read(offset_of(position) + sizeof header, header.size);
    // Only the last can be torn. Damage to another is left for its entries and rows to show.
    const bool may_be_torn = position == records.rbegin()->first && position > mark.last;
    if (may_be_torn && hash_of(content) != header.checksum) break;
    use(content);
    reached = position;
  }
  if (reached < mark.last && !is_earlier(mark.last)) throw records_missing();
}

std::string& RedoLog::draft() {
  draft_.assign(sizeof(RecordHeader), '\0');
  return draft_;
}

LogPosition RedoLog::place(std::uint64_t capacity) {
  if (offset_of(next_) > 0 && offset_of(next_) + draft_.size() > capacity) {
    next_ = next_lap_after(next_);
  }
  return next_;
}

LogPosition RedoLog::first_spared() const {
  return LogPosition{number_of(next_) + draft_.size() - lap_size};
}

void RedoLog::append() {
  const std::string_view content = std::string_view(draft_).substr(sizeof(RecordHeader));
  RecordHeader header{.position = number_of(next_),
                      .previous = number_of(last_),
                      .size = content.size(),
                      .checksum = hash_of(content)};
  header.seal = header.seal_with(salt_);
  std::memcpy(draft_.data(), &header, sizeof header);
  draft_.resize((draft_.size() + block_size - 1) / block_size * block_size);

  file_.write(offset_of(next_), draft_);
  file_.sync();
  last_ = std::exchange(next_, next_ + draft_.size());
  if (draft_.capacity() > draft_worth_keeping) std::string().swap(draft_);
}

std::string_view RedoLog::read(const Extent& extent) {
  if (extent.record == next_) return std::string_view(draft_).substr(extent.offset, extent.size);
  return read_ = file_.read(offset_of(extent.record) + extent.offset, extent.size);
}

void RedoLog::establish() {
  file_.write(0, std::string(block_size, '\0'));
  file_.sync();
}

void RedoLog::empty() {
  if (offset_of(next_) > 0) next_ = next_lap_after(next_);
  if (file_.size() > file_worth_keeping) file_.truncate(block_size);
  std::string().swap(draft_);
  std::string().swap(read_);
}

}  // namespace rmproxy::store
