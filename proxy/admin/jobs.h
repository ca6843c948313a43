// Work that takes too long for one request: bulk actions and backups. It goes in small steps
// between the commits of ordinary traffic. A restart ends it, and it can be started again.
//
// Threads: the main loop.
#pragma once

#include <deque>
#include <memory>
#include <string>

#include "proxy/core/actions.h"
#include "proxy/engine/runner.h"
#include "store/backup.h"

namespace rmproxy::admin {

struct Job {
  enum class State { running, done, failed, cancelled };

  std::uint64_t id = 0;
  std::string title;
  Instant started_at{};
  Instant ended_at = never;
  State state = State::running;
  double progress = 0;  // From 0 to 1.
  std::uint64_t changed = 0;
  std::uint64_t skipped = 0;
  std::uint64_t may_have_arrived = 0;  // Of those changed.
  std::string cause;                   // Of those that it discards.
  bool only_counts = false;
  std::string outcome;
  std::string path;  // Of a finished backup.
  bool cancelling = false;
};

class Jobs {
 public:
  Jobs(net::Loop& loop, engine::Runner& runner) : loop_(loop), runner_(runner) {}

  // Each throws a Refusal if it cannot start now.
  Job start_sweep(std::string title, core::Sweep sweep);
  Job start_backup(std::uint64_t reserve);

  // Those that run and the latest of the others, oldest first.
  const std::deque<std::shared_ptr<Job>>& all() const { return jobs_; }
  Job* find(std::uint64_t id) const;
  // The steps in flight when the store failed are lost, and their jobs with them.
  void fail_abandoned();

 private:
  using JobPtr = std::shared_ptr<Job>;

  JobPtr add(Job job);
  void end(Job& job, Job::State state, std::string outcome);
  void sweep(const JobPtr& job, core::Sweep sweep, store::DeliveryId first);
  void copy(const JobPtr& job, const store::BackupFolder& backup, bool is_first_step);
  void end_backup(const JobPtr& job, const store::BackupFolder& backup,
                  const Result<std::filesystem::path>& made);

  net::Loop& loop_;
  engine::Runner& runner_;
  std::deque<JobPtr> jobs_;
  std::uint64_t last_id_ = 0;
  std::weak_ptr<Job> backup_;
};

}  // namespace rmproxy::admin
