// Bounds the memory that bodies hold, by telling connections when not to read and workers when
// not to begin.
//
// Promise: no deadlock. When the budget is spent, one share of each use at a time has the right of
// way and goes on to its end, so no use waits for another. Small bodies never wait.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "base/bytes.h"
#include "proxy/net/overflow.h"

namespace rmproxy::net {

class Budget : public std::enable_shared_from_this<Budget> {
 public:
  enum class Use { request, answer, work };
  // Smaller answers, and smaller results of work, are not counted.
  static constexpr std::size_t worth_counting = 64 << 10;

  // What has the right of way comes on top of `size`.
  explicit Budget(std::size_t size, Overflow::Place overflow = {})
      : size_(size), overflow_(std::move(overflow)) {}

  // One body's part, used by one thread at a time.
  class Share {
   public:
    // `resume` is called on any thread, under the budget's lock.
    Share(std::shared_ptr<Budget> budget, Use use, std::function<void()> resume)
        : budget_(std::move(budget)), use_(use), resume_(std::move(resume)) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { release(); }

    // How much may be read now. After 0, `resume` says when to ask again.
    std::size_t allowance();
    void hold(std::size_t size);
    void release();
    bool is_paused() const { return paused_; }
    bool holds_others_up() const;

   private:
    friend class Budget;
    void leave_queue();

    std::shared_ptr<Budget> budget_;
    Use use_;
    std::function<void()> resume_;
    std::size_t held_ = 0;
    bool paused_ = false;
    std::optional<std::list<Share*>::iterator> place_in_queue_;  // Under the budget's lock.
  };

  bool is_spent() const { return used_ >= size_; }
  const Overflow::Place& overflow() const { return overflow_; }

  // Runs `work`, which takes up to `size` bytes and waits for nothing. Large work may first block
  // until other work has ended, so it belongs on a worker.
  void run(std::size_t size, const std::function<void()>& work);
  // The same bytes, which count as `size` until the last chunk goes. They may wait for a slow peer,
  // so with the budget spent they move to a file.
  Chunks keep(Chunks body, std::size_t size);

 private:
  struct Line {
    std::atomic<const Share*> right_of_way = nullptr;
    std::list<Share*> queue;
  };

  Line& line_for(Use use) { return lines_[static_cast<std::size_t>(use)]; }
  void resume_next(Line& line) const;

  const std::size_t size_;
  const Overflow::Place overflow_;
  std::atomic<std::size_t> used_ = 0;
  std::mutex mutex_;
  std::array<Line, 3> lines_;
};

// An answer's part of the memory budget, or null. Other answers may be waiting for it to go, so
// keep it only for work that waits for no peer.
using Held = std::shared_ptr<Budget::Share>;

}  // namespace rmproxy::net
