// Lanes, sequences and the like start things only in advance(), which the scheduler calls for one
// at a time. Any other call changes a part's books, and wakes it.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "base/time.h"

namespace rmproxy::core {

class Actor;

class Scheduler {
 public:
  // Advances every actor that was woken or whose time has come, until none is left.
  void run(Instant now);
  Instant next_deadline() const { return timers_.empty() ? never : timers_.begin()->first; }
  void clear() { ready_.clear(); }

 private:
  friend class Actor;
  using Timers = std::multimap<Instant, Actor*>;

  Timers timers_;
  std::deque<std::shared_ptr<Actor>> ready_;
};

class Actor : public std::enable_shared_from_this<Actor> {
 public:
  explicit Actor(Scheduler& scheduler) : scheduler_(scheduler), timer_(scheduler.timers_.end()) {}
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  virtual ~Actor() { cancel_timer(); }

  void wake();
  // At that time or earlier: a later time than one already set is left for advance() to ask again.
  void wake_by(Instant time);

 protected:
  // Does whatever is due. It may be called when nothing is.
  virtual void advance() = 0;

 private:
  friend class PageIns;
  friend class Scheduler;
  void cancel_timer();

  Scheduler& scheduler_;
  Scheduler::Timers::iterator timer_;
  bool ready_ = false;
  bool awaits_page_in_ = false;
};

template <typename Self>
std::shared_ptr<Self> share(Self* actor) {
  return std::static_pointer_cast<Self>(actor->shared_from_this());
}

}  // namespace rmproxy::core
