#include "store/working_copy.h"

#include <cstdlib>
#include <system_error>

#include "store/damage.h"
#include "store/witness.h"

namespace rmproxy::store {

WorkingCopy::WorkingCopy(const Folder& original, const std::filesystem::path& place) {
  std::string name = place / "rmproxy-copy-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot create " + name);
  }
  path_ = name;
  remover_.reset(&path_);

  const auto copy = [&](const std::filesystem::path& file) {
    if (std::filesystem::exists(file)) std::filesystem::copy_file(file, path_ / file.filename());
  };
  for (const char* suffix : {"", "-wal", "-journal", redo_suffix, witness_suffix}) {
    copy(original.database_file().string() + suffix);
  }
  copy(original.database_file().parent_path() / damage_report_name);
  std::filesystem::create_directory_symlink(original.bodies(),
                                            path_ / original.bodies().filename());
  Result<std::shared_ptr<Folder>> opened = Folder::open(path_);
  if (!opened) throw Failure(opened.error().message);
  folder_ = std::move(*opened);
}

void WorkingCopy::remove(const std::filesystem::path* path) {
  std::error_code left_behind;
  std::filesystem::remove_all(*path, left_behind);
}

}  // namespace rmproxy::store
