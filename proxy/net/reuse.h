// How far a target can be trusted to keep its connections open. It does no I/O itself.
//
// A request that crosses the target's close is in doubt. TCP cannot settle that afterwards: a peer
// that has sent its FIN may still read. So the crossing has to be avoided.
//
// Threads: any.
#pragma once

#include <cstddef>
#include <mutex>
#include <vector>

#include "proxy/net/reactor.h"

namespace rmproxy::net {

struct Usage {
  Moment opened;
  std::size_t responses = 0;
};

class Reuse {
 public:
  enum class Verdict { allowed, after_trial, refused };
  // A trial is passed by staying open for a moment while idle.
  Verdict verdict(const Usage& usage) const;
  void on_trial_passed(const Usage& usage);

  // Returns for how long this stops reuse, which may be zero.
  Duration on_unannounced_close(const Usage& usage, Moment now);

 private:
  mutable std::mutex mutex_;
  // Connections opened until then are not reused, and their closes say nothing new. So a restart
  // counts once, however many it closes.
  Moment distrusted_until_ = Moment::min();
  std::size_t strikes_ = 0;
  // The numbers of responses after which the target may be in the habit of closing.
  std::vector<std::size_t> suspect_counts_{1};
};

}  // namespace rmproxy::net
