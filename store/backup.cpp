#include "store/backup.h"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

namespace rmproxy::store {
namespace {

void sync_or_throw(const std::filesystem::path& path) {
  if (sync_path(path)) return;
  throw std::filesystem::filesystem_error("cannot sync", path, {errno, std::generic_category()});
}

// Such files are replaced and never changed, so a link is as good as a copy.
void link_files(const std::filesystem::path& from, const std::filesystem::path& to) {
  if (!std::filesystem::exists(from)) return;
  std::filesystem::create_directory(to, from);
  for (const auto& file : std::filesystem::directory_iterator(from)) {
    std::error_code error;
    std::filesystem::create_hard_link(file, to / file.path().filename(), error);
    // One that has just gone was never claimed by a message.
    if (error && error != std::errc::no_such_file_or_directory) {
      throw std::filesystem::filesystem_error("cannot link", file, error);
    }
  }
  sync_or_throw(to);
}

// Only the newest of them still grows, and it has the last name.
void copy_audit_trail(const std::filesystem::path& from, const std::filesystem::path& to) {
  link_files(from, to);
  if (!has_content(to)) return;
  std::filesystem::path newest;
  for (const auto& file : std::filesystem::directory_iterator(to)) {
    if (file.path().extension() == audit_extension) newest = std::max(newest, file.path());
  }
  if (newest.empty()) return;
  const std::filesystem::path copy = to / "newest";
  std::filesystem::copy_file(newest, copy);
  std::filesystem::rename(copy, newest);
  for (const auto& path : {newest, to}) sync_or_throw(path);
}

}  // namespace

Result<BackupFolder> BackupFolder::create(const Folder& store, const std::string& name,
                                          std::uint64_t reserve) {
  const std::filesystem::path database = store.database_file();
  std::error_code unknown_size;
  // What is only in the redo log goes to the tables first, and then to the copy.
  const std::uint64_t size =
      std::filesystem::file_size(database, unknown_size) +
      2 * std::filesystem::file_size(database.string() + redo_suffix, unknown_size);
  if (!unknown_size && store.free_space() < size + reserve) {
    return Error{fmt::format("a copy of {} MiB would leave the disk less than limits.min_free_disk",
                             size >> 20)};
  }
  BackupFolder backup;
  backup.partial_ = store.path() / "backups" / (name + ".partial");
  if (const auto made = Folder::open(backup.partial_); !made) return made.error();
  return backup;
}

Result<std::filesystem::path> BackupFolder::complete(const Folder& store) const {
  std::filesystem::path whole = std::filesystem::path(partial_).replace_extension();
  try {
    for (const auto& folder : {store.bodies(), store.path() / "wsdl"}) {
      link_files(folder, partial_ / folder.filename());
    }
    copy_audit_trail(store.audit(), partial_ / audit_name);
    for (const auto& path : {database_file(), partial_}) sync_or_throw(path);
    std::filesystem::rename(partial_, whole);
    sync_or_throw(whole.parent_path());
  } catch (const std::filesystem::filesystem_error& error) {
    return Error{error.what()};
  }
  return whole;
}

void BackupFolder::remove() const {
  std::error_code left_for_the_operator;
  std::filesystem::remove_all(partial_, left_for_the_operator);
}

}  // namespace rmproxy::store
