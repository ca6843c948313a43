// Lanes, sequences and the like never call each other's logic. One changes another's state and
// wakes it; the scheduler later lets it advance, so no code is ever re-entered.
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

  template <typename Self>
  static std::shared_ptr<Self> share(Self* self) {
    return std::static_pointer_cast<Self>(self->shared_from_this());
  }

 private:
  friend class PageIns;
  friend class Scheduler;
  void cancel_timer();

  Scheduler& scheduler_;
  Scheduler::Timers::iterator timer_;
  bool ready_ = false;
  bool awaits_page_in_ = false;
};

}  // namespace rmproxy::core
