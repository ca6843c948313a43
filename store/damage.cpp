#include "store/damage.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <system_error>

#include "store/folder.h"

namespace rmproxy::store {

Failure refusal_for(std::string_view cause) {
  return Failure(fmt::format(
      "{}; `rmproxy store salvage FROM TO` makes a new store of all that can be read", cause));
}

void report_damage(const std::filesystem::path& folder, const std::string& finding) {
  if (std::ranges::count(reported_damage(folder), finding) != 0) return;
  const std::filesystem::path path = folder / damage_report_name;
  const std::string line = finding + '\n';
  const FileDescriptor file(
      ::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file || ::write(file.get(), line.data(), line.size()) != std::ssize(line) ||
      ::fsync(file.get()) != 0 || !sync_path(folder)) {
    throw Failure(fmt::format("{}, and that cannot be noted in {}: {}", finding, path.string(),
                              std::generic_category().message(errno)));
  }
}

std::vector<std::string> reported_damage(const std::filesystem::path& folder) {
  std::vector<std::string> findings;
  std::ifstream file(folder / damage_report_name);
  for (std::string line; std::getline(file, line);) findings.push_back(line);
  return findings;
}

}  // namespace rmproxy::store
