// Opens the audit trail for those who read it, and holds it to its age and its size.
//
// Threads: the main loop. The work is a worker's.
#pragma once

#include <functional>
#include <memory>

#include "proxy/engine/runner.h"
#include "store/audit/archive.h"

namespace rmproxy::engine {

class AuditKeeper {
 public:
  // `database_url` is empty unless the store is shared.
  AuditKeeper(net::Loop& loop, Runner& runner, std::string database_url);

  // Runs `work` on a worker, on all that was committed before this call, or else `on_failure`.
  void with_archive(std::function<void(store::audit::Archive&)> work,
                    std::function<void(const Error&)> on_failure);

 private:
  void prune_later();
  void prune();
  std::uint64_t room() const;

  net::Loop& loop_;
  Runner& runner_;
  std::string database_url_;
  net::Timer pruning_;
  bool has_warned_of_size_ = false;
};

}  // namespace rmproxy::engine
