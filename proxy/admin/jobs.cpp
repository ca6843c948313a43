#include "proxy/admin/jobs.h"

#include <fmt/chrono.h>

#include <algorithm>

#include "base/log.h"
#include "proxy/admin/access.h"

namespace rmproxy::admin {
namespace {

constexpr std::ptrdiff_t max_running_jobs = 4;
constexpr std::size_t max_remembered_jobs = 20;

bool is_running(const std::shared_ptr<Job>& job) { return job->state == Job::State::running; }

double fraction(store::DeliveryId first, store::DeliveryId reached, store::DeliveryId last) {
  const auto from_first = [first](store::DeliveryId id) {
    return static_cast<double>(static_cast<std::int64_t>(id) - static_cast<std::int64_t>(first));
  };
  return reached >= last ? 1 : from_first(reached) / from_first(last);
}

std::string tally_of(const Job& job) {
  std::string tally = fmt::format("{} {}, {} left as they were", job.changed,
                                  job.only_counts ? "would change" : "changed", job.skipped);
  if (job.may_have_arrived > 0) {
    tally +=
        fmt::format("; {} were already sent, and may arrive or have arrived", job.may_have_arrived);
  }
  return tally;
}

}  // namespace

Job* Jobs::find(std::uint64_t id) const {
  const auto found = std::ranges::find_if(jobs_, [id](const JobPtr& job) { return job->id == id; });
  return found == jobs_.end() ? nullptr : found->get();
}

Jobs::JobPtr Jobs::add(Job job) {
  if (std::ranges::count_if(jobs_, is_running) >= max_running_jobs) {
    throw Refusal(409, fmt::format("{} jobs are running; wait for one to end", max_running_jobs));
  }
  if (jobs_.size() >= max_remembered_jobs) jobs_.erase(std::ranges::find_if_not(jobs_, is_running));
  job.id = ++last_id_;
  job.started_at = runner_.now();
  if (!job.only_counts) log::info({}, "operator: job {} begins: {}", job.id, job.title);
  return jobs_.emplace_back(std::make_shared<Job>(std::move(job)));
}

void Jobs::end(Job& job, Job::State state, std::string outcome) {
  job.state = state;
  job.ended_at = runner_.now();
  job.outcome = std::move(outcome);
  if (state == Job::State::done) job.progress = 1;
  if (job.only_counts) return;
  log::write(state == Job::State::failed ? log::Level::error : log::Level::info, {},
             fmt::format("operator: job {} ends: {}", job.id, job.outcome));
}

void Jobs::fail_abandoned() {
  for (const JobPtr& job : jobs_) {
    if (is_running(job) && job.use_count() == 1) {
      end(*job, Job::State::failed, "the store failed; start it again when that is mended");
    }
  }
}

Job Jobs::start_sweep(std::string title, core::Sweep sweep) {
  const JobPtr job = add({.title = std::move(title),
                          .cause = sweep.only_counts ? "" : sweep.cause,
                          .only_counts = sweep.only_counts});
  this->sweep(job, std::move(sweep), {});
  return *job;
}

void Jobs::sweep(const JobPtr& job, core::Sweep sweep, store::DeliveryId first) {
  auto go_on = [this, job, first](const core::Sweep& sweep) {
    const store::DeliveryId start = first == store::DeliveryId{} ? sweep.after : first;
    job->changed = sweep.changed;
    job->skipped = sweep.skipped;
    job->may_have_arrived = sweep.may_have_arrived;
    job->progress = fraction(start, sweep.after, sweep.last.value_or(sweep.after));
    if (sweep.finished) {
      end(*job, Job::State::done, tally_of(*job));
    } else if (job->cancelling) {
      end(*job, Job::State::cancelled, "cancelled with " + tally_of(*job));
    } else {
      loop_.post([this, job, sweep, start] { this->sweep(job, sweep, start); });
    }
  };
  runner_.with_console([&](const core::Console& console) {
    job->cancelling = job->cancelling || console.summary().stopping;
    console.advance_sweep(std::move(sweep), std::move(go_on));
  });
}

Job Jobs::start_backup(std::uint64_t reserve) {
  if (const JobPtr earlier = backup_.lock(); earlier && is_running(earlier)) {
    throw Refusal(409, "a backup is being made; wait for it to end");
  }
  const JobPtr job = add({.title = "back up the store"});
  backup_ = job;
  const std::string name =
      fmt::format("{:%Y%m%dT%H%M%SZ}-{}",
                  fmt::gmtime(std::chrono::system_clock::to_time_t(runner_.now())), job->id);
  const auto backup = store::BackupFolder::create(runner_.folder(), name, reserve);
  if (backup) {
    copy(job, *backup, true);
  } else {
    end(*job, Job::State::failed, backup.error().message);
  }
  return *job;
}

void Jobs::copy(const JobPtr& job, const store::BackupFolder& backup, bool is_first_step) {
  auto go_on = [this, job, backup](const Result<store::BackupProgress>& step) {
    if (!step || job->cancelling) {
      end_backup(job, backup, step ? Error{"cancelled"} : step.error());
    } else if (step->finished) {
      loop_.offload([this, job, backup] {
        loop_.post([this, job, backup, made = backup.complete(runner_.folder())] {
          end_backup(job, backup, made);
        });
      });
    } else {
      job->progress = static_cast<double>(step->copied) / static_cast<double>(step->total);
      copy(job, backup, false);
    }
  };
  runner_.with_database([&loop = loop_, backup, is_first_step, go_on](store::Database& database) {
    Result<store::BackupProgress> step;
    try {
      if (is_first_step) database.inspection().begin_backup(backup.database_file());
      step = database.inspection().continue_backup();
    } catch (const store::Failure& failure) {
      step = Error{failure.what()};
    }
    loop.post([go_on, step] { go_on(step); });
  });
}

void Jobs::end_backup(const JobPtr& job, const store::BackupFolder& backup,
                      const Result<std::filesystem::path>& made) {
  runner_.with_database([](store::Database& database) { database.inspection().end_backup(); });
  if (made) {
    job->path = *made;
    end(*job, Job::State::done, "the backup is in " + job->path);
  } else {
    loop_.offload([backup] { backup.remove(); });
    end(*job, job->cancelling ? Job::State::cancelled : Job::State::failed, made.error().message);
  }
}

}  // namespace rmproxy::admin
