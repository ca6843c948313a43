// One thread's event loop, with the two things that wait on it: alarms and socket watches.
//
// Threads: an Alarm or a Watch is used on its reactor's thread, and never calls back once
// destroyed.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "base/time.h"
#include "proxy/net/loop.h"
#include "proxy/net/socket.h"

namespace rmproxy::net {

using Clock = std::chrono::steady_clock;
using Moment = Clock::time_point;

inline constexpr Moment no_deadline = Moment::max();

// A delay too long for the clock's range counts as a year.
inline Moment after(Duration delay, Moment start = Clock::now()) {
  return start + std::clamp<Duration>(delay, Duration::zero(), std::chrono::years(1));
}

class Reactor {
 public:
  Reactor();
  ~Reactor();

  bool is_current() const;
  void post(std::function<void()> work);
  void dispatch(std::function<void()> work);
  // Like dispatch(), but also runs `work` at once if the reactor is not running.
  void tidy(std::function<void()> work);

  // Held while a server's or client's handler runs, so that their destructors can wait for it.
  std::recursive_mutex& handler_mutex() { return handler_mutex_; }

 private:
  friend class Alarm;
  friend class Loop;
  friend class Watch;
  struct Impl;

  void run(const std::function<void()>& on_idle);

  std::unique_ptr<Impl> impl_;
  std::recursive_mutex handler_mutex_;
};

// The main loop's comes first.
const std::vector<std::shared_ptr<Reactor>>& reactors_of(Loop& loop);

// Rings at the moment last set. Putting that moment off costs no system call.
class Alarm {
 public:
  Alarm(std::shared_ptr<Reactor> reactor, std::function<void()> ring);
  Alarm(const Alarm&) = delete;
  Alarm& operator=(const Alarm&) = delete;
  ~Alarm();

  void set(Moment moment);

 private:
  struct Impl;
  std::shared_ptr<Reactor> reactor_;
  std::shared_ptr<Impl> impl_;
};

// Owns a socket, and calls `ready` once for each wait: when the socket may be ready, or has ended.
class Watch {
 public:
  Watch(std::shared_ptr<Reactor> reactor, Socket socket, std::function<void()> ready);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  int descriptor() const { return socket_.get(); }
  // Each does nothing if that wait is already under way.
  void await_readable();
  void await_writable();
  void await_next_turn();

 private:
  struct Impl;
  void await(std::uint32_t events);

  std::shared_ptr<Reactor> reactor_;
  Socket socket_;
  std::shared_ptr<Impl> impl_;
  std::optional<Alarm> retry_;
};

}  // namespace rmproxy::net
