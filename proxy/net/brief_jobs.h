// Work that is too short to be worth waking a thread for each piece. One worker takes all that has
// gathered, and what it posts goes back together. Others join it only when it falls behind.
//
// Threads: any.
#pragma once

#include <deque>
#include <functional>
#include <mutex>

namespace rmproxy::net {

class Loop;
class Reactor;

class BriefJobs {
 public:
  explicit BriefJobs(Loop& loop) : loop_(loop) {}

  // `reactor` is this thread's, if it has one. No worker is woken before it has ended its turn.
  void add(std::function<void()> job, Reactor* reactor);

  // If this thread is running brief jobs, takes `work` to post it with theirs.
  static bool hold_post(Reactor& reactor, std::function<void()>& work);

 private:
  std::function<void()> take_or_leave();
  void work();

  Loop& loop_;
  std::mutex mutex_;
  std::deque<std::function<void()>> waiting_;
  std::size_t workers_ = 0;  // Also those that are about to be woken.
};

}  // namespace rmproxy::net
