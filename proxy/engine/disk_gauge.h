// The disk's free space between two measurements, with what is on its way there taken off.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace rmproxy::engine {

class DiskGauge {
 public:
  void on_measured(std::uint64_t free) {
    measured_ = free;
    written_ = 0;
  }

  // A row is written to the redo log, to SQLite's log and to its table.
  void expect_row(std::uint64_t body_size) { open_ += 3 * (body_size + bytes_beside_a_body); }
  void on_nothing_to_write() { open_ = 0; }
  void on_sealed() { committing_ = std::exchange(open_, 0); }
  void on_committed() { written_ += std::exchange(committing_, 0); }

  std::uint64_t free() const {
    return measured_ - std::min(measured_, open_ + committing_ + written_);
  }

 private:
  static constexpr std::uint64_t bytes_beside_a_body = 1024;

  std::uint64_t measured_ = 0;
  std::uint64_t open_ = 0;
  std::uint64_t committing_ = 0;
  std::uint64_t written_ = 0;
};

}  // namespace rmproxy::engine
