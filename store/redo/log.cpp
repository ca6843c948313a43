#include "store/redo/log.h"

#include <boost/endian/arithmetic.hpp>
#include <cstring>
#include <map>
#include <random>

#include "store/damage.h"
#include "store/folder.h"
#include "store/hash.h"

namespace rmproxy::store {
namespace {

// A record starts a block, so writing one never disturbs a page that an earlier one lies in.
constexpr std::uint64_t block_size = 4096;
constexpr std::uint64_t stub_size = 1;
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

// Undoes one flipped bit, if that makes the seal hold.
void mend(RecordHeader& header, std::uint64_t salt) {
  auto* bytes = reinterpret_cast<unsigned char*>(&header);
  for (std::size_t bit = 0; bit < 8 * sizeof header; ++bit) {
    if (header.seal == header.seal_with(salt)) return;
    bytes[bit / 8] ^= 1U << bit % 8;
    if (header.seal != header.seal_with(salt)) bytes[bit / 8] ^= 1U << bit % 8;
  }
}

enum class Headers { as_found, mended };

// Every block is looked at, so that a damaged header cannot pass for the end of the log.
std::map<LogPosition, RecordHeader> find_records(sqlite::File& file, const LogMark& mark,
                                                 Headers headers) {
  std::map<LogPosition, RecordHeader> found;
  for (std::uint64_t offset = 0, end = file.size(); offset < end; offset += block_size) {
    RecordHeader header{};
    std::memcpy(&header, file.read(offset, sizeof header).data(), sizeof header);
    if (headers == Headers::mended) mend(header, mark.salt);
    const LogPosition position{header.position.value()};
    if (header.seal == header.seal_with(mark.salt) && position >= mark.first &&
        offset_of(position) == offset) {
      found.emplace(position, header);
    }
  }
  return found;
}

Failure records_missing() {
  return refusal_for(
      "records are missing from its redo log, rmproxy.db-redo (if the store was copied, copy the "
      "whole folder)");
}

// `reached` is the record that was read last, if any.
bool follows(const RecordHeader& header, LogPosition reached, const LogMark& mark) {
  const LogPosition previous{header.previous.value()};
  return reached == LogPosition::none ? previous < mark.first : previous == reached;
}

bool falls_short(LogPosition reached, const LogMark& mark) {
  return reached < mark.last && mark.last >= mark.first;
}

}  // namespace

RedoLog::RedoLog(const std::filesystem::path& database, const char* vfs)
    : file_(database, redo_suffix, vfs), next_(next_lap_after(LogPosition::none)) {
  std::random_device source;
  salt_ = std::uniform_int_distribution<std::uint64_t>()(source);
}

Replayed RedoLog::replay(const LogMark& mark, LogPosition synced, const Use& use) {
  const std::uint64_t size = file_.size();
  if (size <= stub_size) throw records_missing();
  const auto records = find_records(file_, mark, Headers::as_found);
  Replayed replayed;
  for (const auto& [position, header] : records) {
    if (!follows(header, replayed.reached, mark)) throw records_missing();
    const std::uint64_t start = offset_of(position) + sizeof header;
    const std::string content = file_.read(start, header.size);
    if (hash_of(content) != header.checksum) {
      // Only the last can be torn. Damage to another is left for its entries and rows to show.
      replayed.ends_torn = position == records.rbegin()->first && position > mark.last &&
                           (position > synced || start + header.size > size);
      if (replayed.ends_torn) break;
      replayed.has_damage = true;
    }
    use(content);
    replayed.reached = position;
  }
  if (falls_short(replayed.reached, mark)) throw records_missing();
  return replayed;
}

bool RedoLog::salvage(const LogMark& mark, const Use& use) {
  bool is_whole = file_.size() > stub_size;
  const auto records = find_records(file_, mark, Headers::mended);
  LogPosition reached{};
  for (const auto& [position, header] : records) {
    is_whole = is_whole && follows(header, reached, mark);
    const std::string content = file_.read(offset_of(position) + sizeof header, header.size);
    const bool may_be_torn = position == records.rbegin()->first && position > mark.last;
    if (may_be_torn && hash_of(content) != header.checksum) return false;
    use(content);
    reached = position;
  }
  return is_whole && !falls_short(reached, mark);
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

void RedoLog::abolish() { file_.truncate(stub_size); }

}  // namespace rmproxy::store
