#include "store/audit/appender.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <tuple>

#include "store/folder.h"

namespace rmproxy::store::audit {
namespace {

constexpr std::size_t write_size = 64 << 10;
constexpr Duration file_span = std::chrono::days(1);

}  // namespace

void Appender::add(const AuditBlock& block) {
  if (!file_) open_newest();
  const std::uint64_t size = written_ + unwritten_.size();
  if (size >= file_size_ || (size > 0 && block.begun_at - begun_at_ >= file_span)) {
    sync();
    open(FileNumber{static_cast<std::uint32_t>(number_) + 1});
  }
  const std::uint64_t offset = written_ + unwritten_.size();
  if (offset == 0) begun_at_ = block.begun_at;
  append_frame(unwritten_, block, offset);
  if (unwritten_.size() >= write_size) flush();
}

bool Appender::holds(AuditBlockId id) {
  if (!file_) open_newest();
  if (!unread_) unread_ = files_in(folder_);
  std::string content;
  while (!unread_->empty() && (held_.empty() || id < *held_.begin())) {
    read_file(file_in(folder_, unread_->back()), content);
    for_each_frame(content, [&](const Frame& frame) { held_.insert(frame.id); });
    unread_->pop_back();
  }
  return held_.contains(id);
}

void Appender::flush() {
  if (unwritten_.empty()) return;
  if (!write_all(*file_, unwritten_)) fail("write");
  written_ += unwritten_.size();
  unwritten_.clear();
}

void Appender::sync() {
  flush();
  if (synced_ == written_) return;
  if (::fdatasync(file_->get()) != 0) fail("sync");
  synced_ = written_;
}

// What a failed sync has left in the kernel's cache must not pass for being on disk.
void Appender::fail(std::string_view action) {
  const int cause = errno;
  std::ignore = ::ftruncate(file_->get(), static_cast<off_t>(synced_));
  errno = cause;
  throw file_failure(action, file_in(folder_, number_));
}

void Appender::open_newest() {
  const std::vector<FileNumber> numbers = files_in(folder_);
  open(numbers.empty() ? FileNumber{1} : numbers.back());
  const std::filesystem::path path = file_in(folder_, number_);
  std::string content;
  read_file(path, content);
  const Soundness sound = for_each_frame(content, [&](const Frame& frame) {
    if (frame.offset == 0) begun_at_ = frame.begun_at;
  });
  if (content.empty()) return;
  if (::ftruncate(file_->get(), static_cast<off_t>(sound.end)) != 0 ||
      ::fdatasync(file_->get()) != 0) {
    throw file_failure("sync", path);
  }
  written_ = synced_ = sound.end;
}

void Appender::open(FileNumber number) {
  if ((::mkdir(folder_.c_str(), S_IRWXU) != 0 && errno != EEXIST) ||
      !sync_path(folder_.parent_path())) {
    throw file_failure("create", folder_);
  }
  const std::filesystem::path path = file_in(folder_, number);
  FileDescriptor file(
      ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file || !sync_path(folder_)) throw file_failure("open", path);
  file_.emplace(std::move(file));
  number_ = number;
  written_ = synced_ = 0;
}

}  // namespace rmproxy::store::audit
