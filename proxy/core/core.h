// The proxy's decisions, behind one interface with no socket, clock or disk.
//
// Tell it what happened, then call run(). Give the store each batch that it seals, one at a time,
// and call run() again by next_deadline().
// Threads: one.
#pragma once

#include <functional>
#include <memory>

#include "proxy/core/console.h"
#include "proxy/core/handover.h"
#include "proxy/core/runtime/shell.h"
#include "store/batch.h"

namespace rmproxy::core {

struct Tickets;

class Core {
 public:
  Core(Shell& shell, Settings settings, store::Snapshot snapshot);
  ~Core();

  void on_arrival(Arrival&& arrival);
  void on_hangup(ExchangeId exchange);
  void on_answer(TransmissionId transmission, Answer&& answer);
  void on_free_disk(std::uint64_t bytes);
  bool disk_is_low() const;
  void reconfigure(Settings settings);
  // Starts nothing new. It has stopped when all that was in flight is settled and committed.
  void stop();
  bool has_stopped() const;

  void run();
  Instant next_deadline() const;

  // Adds the shell's own writes to the next batch, which there then is even if they are none.
  void record(std::vector<store::Write> writes);
  // Runs `effect` once all writes so far are durable, which may be now; never if the core is
  // thrown away before that.
  void after_commit(std::function<void()> effect);
  std::size_t pending_work() const;  // The size of the batch that seal() would give.
  bool is_committing() const;
  store::Batch seal();
  void on_committed();

  // Its other faces. Call run() after using one.
  const Tickets& tickets() const;
  Console console() { return Console(*parts_); }
  Handover handover() { return Handover(*parts_); }

 protected:
  std::unique_ptr<Parts> parts_;
};

}  // namespace rmproxy::core
