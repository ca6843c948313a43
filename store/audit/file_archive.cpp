#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "store/audit/archive.h"
#include "store/audit/file_format.h"

namespace rmproxy::store::audit {
namespace {

Position position_in(FileNumber file, std::uint64_t offset) {
  return Position{static_cast<std::int64_t>(static_cast<std::uint64_t>(file) << 32 | offset)};
}

bool passes(const Frame& frame, const Sieve& sieve) {
  const auto message = sieve.messages.lower_bound(frame.lowest);
  if (message != sieve.messages.end() && *message <= frame.highest) return true;
  return std::ranges::any_of(sieve.clues, [&](const std::string& clue) {
    return ::memmem(frame.entries.data(), frame.entries.size(), clue.data(), clue.size()) !=
           nullptr;
  });
}

class FileArchive final : public Archive {
 public:
  explicit FileArchive(std::filesystem::path folder)
      : folder_(std::move(folder)), files_(files_in(folder_)) {}

  Stretch read(Position before, const Sieve& sieve) override {
    auto file = std::ranges::partition_point(
        files_, [&](FileNumber number) { return position_in(number, 0) < before; });
    if (file == files_.begin()) return {};
    read_file(file_in(folder_, *--file), content_);

    Stretch stretch;
    const Soundness sound = for_each_frame(content_, [&](const Frame& frame) {
      const Position position = position_in(*file, frame.offset);
      if (position >= before || !passes(frame, sieve)) return;
      stretch.blocks.emplace_back(position, std::make_shared<const AuditBlock>(frame.whole()));
    });
    std::ranges::reverse(stretch.blocks);
    // The newest may be in the midst of a write.
    const bool is_cut_short = sound.end < content_.size() && *file != files_.back();
    stretch.damaged = sound.gaps + (is_cut_short ? 1 : 0);
    if (file != files_.begin()) stretch.next = position_in(*file, 0);
    return stretch;
  }

  bool prune(Instant older_than, std::uint64_t max_size) override {
    std::uint64_t size = 0;
    bool was_too_large = false;
    for (auto file = files_.rbegin(); file != files_.rend(); ++file) {
      const std::filesystem::path path = file_in(folder_, *file);
      struct stat status {};
      if (::stat(path.c_str(), &status) != 0) continue;
      size += static_cast<std::uint64_t>(status.st_size);
      const bool is_old = Instant(std::chrono::seconds(status.st_mtime)) < older_than;
      if (file == files_.rbegin() || (!is_old && size <= max_size)) continue;
      if (::unlink(path.c_str()) != 0) throw file_failure("remove", path);
      was_too_large = was_too_large || !is_old;
    }
    return was_too_large;
  }

 private:
  std::filesystem::path folder_;
  std::vector<FileNumber> files_;
  std::string content_;
};

}  // namespace

std::unique_ptr<Archive> open_files(const std::filesystem::path& folder) {
  return std::make_unique<FileArchive>(folder);
}

}  // namespace rmproxy::store::audit
