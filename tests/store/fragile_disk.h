// An SQLite file system in memory that knows what was synced, and can lose the rest.
// Body files stay on the real disk, but their writes and syncs pass through here too.
#pragma once

#include <sqlite3.h>

#include <cstddef>
#include <filesystem>
#include <map>
#include <random>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace rmproxy::store::testing {

class FragileDisk : private sqlite3_vfs {
 public:
  static constexpr const char* name = "fragile";

  // What becomes of the writes that were not synced.
  enum class Loss { all, some_writes, some_sectors };

  explicit FragileDisk(unsigned seed);
  FragileDisk(const FragileDisk&) = delete;
  FragileDisk& operator=(const FragileDisk&) = delete;
  ~FragileDisk();

  // Writes, truncations, deletions and syncs are steps, counted from 1.
  std::size_t steps() const { return steps_; }
  // That step fails, and so does every later one.
  void lose_power_at(std::size_t step) { dead_from_ = step; }
  // That step alone fails. As on Linux, what a failed sync did not write is never written.
  void fail_at(std::size_t step) { failing_ = step; }
  void restart(Loss loss);

  // Steps on a body file, or for a sync also on their folder. False if the step fails.
  bool write_body(const std::filesystem::path& path, std::string_view bytes);
  bool sync_body(const std::filesystem::path& path);

 private:
  struct Change {
    std::size_t offset = 0;
    std::string bytes;  // Empty for a truncation at `offset`.
  };
  struct File {
    std::string cached;
    std::string synced;
    std::vector<Change> unsynced;
    bool is_new = false;  // SQLite's first sync of it also syncs the folder.
  };
  struct Handle;

  bool step_works();
  int change(File& file, Change change);
  int sync(File& file);
  void lose_unsynced(File& file, Loss loss);
  void restart_bodies(Loss loss);
  static void apply(const Change& change, std::string& content);

  std::map<std::string, File> files_;
  std::map<std::filesystem::path, File> bodies_;
  std::set<std::filesystem::path> synced_names_;
  std::minstd_rand chance_;
  std::size_t steps_ = 0;
  std::size_t dead_from_ = 0;
  std::size_t failing_ = 0;
};

}  // namespace rmproxy::store::testing
