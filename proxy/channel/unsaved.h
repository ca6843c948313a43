// What the stages have come to remember, until the engine puts it into the core's next batch.
//
// Threads: any.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "store/database.h"

namespace rmproxy::channel {

// Whether an endpoint's records are ours to keep, and not another node's.
using Owns = std::function<bool(const std::string& endpoint)>;

class Unsaved {
 public:
  void add(store::Write write) {
    const std::lock_guard lock(mutex_);
    writes_.push_back(std::move(write));
    has_any_ = true;
  }

  bool has_any() const { return has_any_; }

  std::vector<store::Write> take() {
    const std::lock_guard lock(mutex_);
    has_any_ = false;
    return std::exchange(writes_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<store::Write> writes_;
  std::atomic<bool> has_any_ = false;
};

}  // namespace rmproxy::channel
