// A backup is a folder that is itself a store. Inspection copies the database into it.
#pragma once

#include <filesystem>
#include <string>

#include "base/result.h"
#include "store/folder.h"

namespace rmproxy::store {

// In a backup that no proxy has run on, when it was made, in seconds since 1970.
inline constexpr const char* backup_fact = "backed_up_at";

class BackupFolder {
 public:
  // Below the store's own folder, unless that would leave less than `reserve` bytes free. Until
  // it is complete, its name ends in ".partial".
  static Result<BackupFolder> create(const Folder& store, const std::string& name,
                                     std::uint64_t reserve);

  std::filesystem::path database_file() const { return Folder::database_file_in(partial_); }
  // Links the body files, kept WSDLs and audit trail, syncs everything and returns the folder's
  // final path. Slow.
  Result<std::filesystem::path> complete(const Folder& store) const;
  void remove() const;

 private:
  std::filesystem::path partial_;
};

}  // namespace rmproxy::store
