// The event loops. Handlers and timers run on the main loop; connections are spread over all.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "base/time.h"

namespace rmproxy::net {

class Loop {
 public:
  // With one thread, everything runs on the thread that calls run().
  explicit Loop(unsigned threads = 1);
  ~Loop();

  // Runs the main loop until stop(). Calls `on_idle` whenever it has done some work and nothing
  // more is ready, just before it would sleep, and every few milliseconds if it never would.
  // Returns when the other threads and all offloaded work have finished too.
  void run(const std::function<void()>& on_idle = {});
  void stop();

  // Each may be called from any thread. dispatch() runs `work` at once if on the main loop.
  void post(std::function<void()> work);
  // It is given `values`, which are moved only if it has to wait.
  template <typename Work, typename... Values>
  void dispatch(Work&& work, Values&&... values) {
    if (is_current()) return work(std::forward<Values>(values)...);
    post([work = std::forward<Work>(work), ... values = std::forward<Values>(values)]() mutable {
      work(std::move(values)...);
    });
  }
  // Runs slow or blocking `work` on a worker thread. It must not wait for the main loop.
  void offload(std::function<void()> work);
  // For work that never blocks, and is so short that it may wait for others of its kind.
  void offload_brief(std::function<void()> work);

  void on_signal(int signal, std::function<void()> handler);

  struct Impl;
  Impl& impl() { return *impl_; }

 private:
  bool is_current() const;

  std::unique_ptr<Impl> impl_;
};

// A timer on the main loop. Setting it again, or destroying it, cancels the earlier wait.
class Timer {
 public:
  explicit Timer(Loop& loop);
  ~Timer();
  void set(Duration delay, std::function<void()> handler);

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace rmproxy::net
