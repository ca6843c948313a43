#include "store/sqlite/bodies.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/log.h"
#include "store/sql/database.h"

namespace rmproxy::store {
namespace {

bool is_unreadable_for_good(const std::filesystem::path& path) {
  constexpr std::array lasting = {EACCES, EPERM, EIO, EISDIR, ELOOP, ENXIO, EBADMSG, EUCLEAN};
  const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  char first = 0;
  if (file && ::read(file.get(), &first, 1) >= 0) return false;
  return std::ranges::count(lasting, errno) != 0;
}

// Touching a mapped page that the disk cannot read would end the process.
bool has_unreadable_page(const Bytes& mapped) {
  return !mapped.view().empty() &&
         ::madvise(const_cast<char*>(mapped.view().data()), mapped.size(), MADV_POPULATE_READ) !=
             0 &&
         errno == EFAULT;
}

// Empty if the fault is the file's own.
Bytes read_body_or_nothing(const Folder& folder, std::string_view name) {
  const Result<Bytes> content = folder.read_body(name);
  if (content) return has_unreadable_page(*content) ? Bytes() : *content;
  if (!is_unreadable_for_good(folder.bodies() / name)) throw Failure(content.error().message);
  log::error({}, "{}", content.error().message);
  return {};
}

}  // namespace

std::shared_ptr<const Message> read_message(sqlite::Connection& tables, const Folder& folder,
                                            MessageId id, std::string& file) {
  static const std::string sql = select_sql<MessageRow>() + " WHERE id = ?1";
  sqlite::Query query = tables.query(sql.c_str());
  if (!query.bind(id).step()) return nullptr;
  auto row = read_record<MessageRow>(query);
  file = row.file;
  if (!file.empty()) {
    const Bytes content = read_body_or_nothing(folder, file);
    if (content.size() < row.head_size) return nullptr;
    row.head = content.slice(0, row.head_size);
    row.tail = content.slice(row.head_size);
  }
  return message_of(row);
}

void set_bodies_aside(const Folder& folder, const std::vector<std::filesystem::path>& files) {
  if (files.empty()) return;
  const std::filesystem::path place = folder.path() / unclaimed_name;
  ::mkdir(place.c_str(), S_IRWXU);
  std::error_code left_for_next_start;
  for (const std::filesystem::path& file : files) {
    std::filesystem::rename(file, place / file.filename(), left_for_next_start);
  }
  log::warning(
      {}, "body files that belong to no message: {}; they are kept in {} until you remove them",
      files.size(), place.string());
}

}  // namespace rmproxy::store
