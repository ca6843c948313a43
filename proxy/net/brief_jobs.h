// Work that is too short to be worth waking a thread for each piece. One worker takes all that has
// gathered, and what it posts goes back together. Others join it only when it falls behind.
//
// Threads: any.
#pragma once

#include <deque>
#include <functional>
#include <mutex>

namespace rmproxy::net {

// A way to have work run on some thread.
using Post = std::function<void(std::function<void()>)>;

class BriefJobs {
 public:
  explicit BriefJobs(Post to_worker) : to_worker_(std::move(to_worker)) {}

  // Given a way to its own loop, this thread wakes no worker before it has ended its turn.
  void add(std::function<void()> job, const Post* to_own_loop);

  // At once, unless this thread is running brief jobs. `post` must outlive those.
  static void post_in_time(const Post& post, std::function<void()> work);

 private:
  std::function<void()> take_or_leave();
  void work();

  const Post to_worker_;
  std::mutex mutex_;
  std::deque<std::function<void()>> waiting_;
  std::size_t workers_ = 0;  // Also those that are about to be woken.
};

}  // namespace rmproxy::net
