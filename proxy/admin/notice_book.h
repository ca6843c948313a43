// What the receiver of notices has been told, and what is news to it. It has no clock or socket.
//
// Promise: a change is news only once it has lasted a moment, so one that flickers is folded away.
#pragma once

#include <map>
#include <string>

#include "base/time.h"
#include "proxy/admin/problem.h"

namespace rmproxy::admin {

struct News {
  bool is_empty() const { return started.empty() && stopped.empty(); }

  Problems started;
  Problems stopped;
  Problems open;  // All that there are once it is told.
};

class NoticeBook {
 public:
  News news_in(const Problems& present, Instant now);

  const Problems& told() const { return told_; }
  void note_told(Problems open) { told_ = std::move(open); }

 private:
  Problems told_;
  std::map<std::string, Instant> differs_since_;
};

}  // namespace rmproxy::admin
