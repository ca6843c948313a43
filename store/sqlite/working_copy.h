// A stopped store's files in a temporary folder. Opening a store changes it, and would destroy
// what a salvage needs, so whatever only looks at one opens such a copy.
//
// Failure: thrown as a std::runtime_error.
#pragma once

#include <filesystem>
#include <memory>

#include "store/folder.h"

namespace rmproxy::store {

// Only to be read. Unlike Folder::open it writes nothing, as a failing disk is often read-only.
Result<std::shared_ptr<const Folder>> lock_for_reading(const std::filesystem::path& path);

class WorkingCopy {
 public:
  // The copy is made below `place`. Body files are shared with the original, and only read.
  // What the disk cannot read becomes zeros, and is reported as damage of the copy.
  WorkingCopy(const Folder& original, const std::filesystem::path& place);

  const std::shared_ptr<Folder>& folder() const { return folder_; }

 private:
  static void remove(const std::filesystem::path* path);

  std::filesystem::path path_;
  std::unique_ptr<const std::filesystem::path, decltype(&remove)> remover_{nullptr, remove};
  std::shared_ptr<Folder> folder_;
};

}  // namespace rmproxy::store
