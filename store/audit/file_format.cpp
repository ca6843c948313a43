#include "store/audit/file_format.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <boost/endian/arithmetic.hpp>
#include <cstring>
#include <optional>
#include <system_error>

#include "base/files.h"
#include "base/text.h"
#include "store/folder.h"
#include "store/hash.h"

namespace rmproxy::store::audit {
namespace {

constexpr std::string_view frame_mark = "\xFFrma";

struct FrameHeader {
  using Number = boost::endian::little_int64_t;

  std::array<char, frame_mark.size()> mark;
  // Of all that follows. Its seed is the frame's offset, so a caller's text cannot pass for one.
  boost::endian::little_uint64_t checksum;
  boost::endian::little_uint32_t size;
  Number id;
  Number begun_at;
  Number lowest;
  Number highest;
};
constexpr std::size_t unchecked_size = sizeof FrameHeader::mark + sizeof FrameHeader::checksum;

std::optional<Frame> frame_at(std::string_view content, std::size_t offset) {
  const std::string_view rest = content.substr(offset);
  FrameHeader header{};
  if (rest.size() < sizeof header || !rest.starts_with(frame_mark)) return std::nullopt;
  std::memcpy(&header, rest.data(), sizeof header);
  const std::size_t size = sizeof header + header.size;
  if (size > rest.size() ||
      hash_of(rest.substr(unchecked_size, size - unchecked_size), offset) != header.checksum) {
    return std::nullopt;
  }
  return Frame{offset,
               AuditBlockId{header.id.value()},
               Instant(Duration(header.begun_at.value())),
               DeliveryId{header.lowest.value()},
               DeliveryId{header.highest.value()},
               rest.substr(sizeof header, header.size)};
}

}  // namespace

std::filesystem::path file_in(const std::filesystem::path& folder, FileNumber number) {
  return folder / fmt::format("{:08}{}", static_cast<std::uint32_t>(number), audit_extension);
}

std::vector<FileNumber> files_in(const std::filesystem::path& folder) {
  std::vector<FileNumber> numbers;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(folder, error)) {
    const auto number = parse_integer<std::uint32_t>(file.path().stem().native());
    if (number && file.path() == file_in(folder, FileNumber{*number})) {
      numbers.push_back(FileNumber{*number});
    }
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw Failure(fmt::format("cannot list {}: {}", folder.string(), error.message()));
  }
  std::ranges::sort(numbers);
  return numbers;
}

Failure file_failure(std::string_view action, const std::filesystem::path& path) {
  return Failure(fmt::format("cannot {} {}: {}", action, path.string(),
                             std::generic_category().message(errno)));
}

void read_file(const std::filesystem::path& file, std::string& content) {
  const FileDescriptor in(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!in && errno == ENOENT) return content.clear();
  struct stat status {};
  if (!in || ::fstat(in.get(), &status) != 0) throw file_failure("read", file);
  content.resize(static_cast<std::size_t>(status.st_size));
  for (std::size_t done = 0; done < content.size();) {
    const ssize_t got = ::read(in.get(), &content[done], content.size() - done);
    if (got < 0 && errno != EINTR) throw file_failure("read", file);
    if (got == 0) content.resize(done);
    if (got > 0) done += static_cast<std::size_t>(got);
  }
}

void append_frame(std::string& out, const AuditBlock& block, std::uint64_t offset) {
  FrameHeader header{.size = static_cast<std::uint32_t>(block.entries.size()),
                     .id = static_cast<std::int64_t>(block.id),
                     .begun_at = block.begun_at.time_since_epoch().count(),
                     .lowest = static_cast<std::int64_t>(block.lowest),
                     .highest = static_cast<std::int64_t>(block.highest)};
  frame_mark.copy(header.mark.data(), header.mark.size());
  const std::size_t start = out.size();
  out.append(reinterpret_cast<const char*>(&header), sizeof header).append(block.entries);
  header.checksum = hash_of(std::string_view(out).substr(start + unchecked_size), offset);
  std::memcpy(&out[start], &header, unchecked_size);
}

Soundness for_each_frame(std::string_view content, const std::function<void(const Frame&)>& use) {
  Soundness soundness;
  for (std::size_t offset = 0; offset < content.size();) {
    const std::optional<Frame> frame = frame_at(content, offset);
    if (!frame) {
      offset = content.find(frame_mark, offset + 1);
      continue;
    }
    if (offset != soundness.end) ++soundness.gaps;
    use(*frame);
    soundness.end = offset += sizeof(FrameHeader) + frame->entries.size();
  }
  return soundness;
}

}  // namespace rmproxy::store::audit
