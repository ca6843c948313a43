// Bounds the memory that half-received requests hold, by telling connections when not to read.
//
// Promise: no deadlock. When the budget is spent, one connection at a time has the right of way
// and reads on to the end of its request, and small requests never wait.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

namespace rmproxy::net {

class Budget {
 public:
  // The request that has the right of way comes on top of `size`.
  explicit Budget(std::size_t size) : size_(size) {}

  // One connection's part, used on that connection's thread.
  class Share {
   public:
    // `resume` is called on any thread, under the budget's lock.
    Share(Budget& budget, std::function<void()> resume)
        : budget_(budget), resume_(std::move(resume)) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { release(); }

    // How much may be read now. After 0, `resume` says when to ask again.
    std::size_t allowance();
    void hold(std::size_t size);
    void release();
    bool is_paused() const { return paused_; }
    bool holds_others_up() const { return budget_.right_of_way_ == this && budget_.is_spent(); }

   private:
    friend class Budget;
    void leave_queue();

    Budget& budget_;
    std::function<void()> resume_;
    std::size_t held_ = 0;
    bool paused_ = false;
    std::optional<std::list<Share*>::iterator> place_in_queue_;  // Under the budget's lock.
  };

 private:
  bool is_spent() const { return used_ >= size_; }
  void resume_next();

  const std::size_t size_;
  std::atomic<std::size_t> used_ = 0;
  std::atomic<const Share*> right_of_way_ = nullptr;
  std::mutex mutex_;
  std::list<Share*> queue_;
};

}  // namespace rmproxy::net
