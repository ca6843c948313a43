#include "proxy/net/brief_jobs.h"

#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "base/time.h"

namespace rmproxy::net {
namespace {

using std::chrono::steady_clock;
using Posts = std::map<const Post*, std::vector<std::function<void()>>>;

constexpr std::size_t backlog_for_a_worker = 16;
constexpr Duration longest_hold{2};

thread_local Posts* held_posts = nullptr;

}  // namespace

void BriefJobs::add(std::function<void()> job, const Post* to_own_loop) {
  static const std::size_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(job));
    if (workers_ == cores || waiting_.size() <= workers_ * backlog_for_a_worker) return;
    ++workers_;
  }
  const auto wake = [this] { to_worker_([this] { work(); }); };
  to_own_loop == nullptr ? wake() : (*to_own_loop)(wake);
}

void BriefJobs::post_in_time(const Post& post, std::function<void()> work) {
  if (held_posts == nullptr) return post(std::move(work));
  (*held_posts)[&post].push_back(std::move(work));
}

std::function<void()> BriefJobs::take_or_leave() {
  const std::lock_guard lock(mutex_);
  if (waiting_.empty()) {
    --workers_;
    return nullptr;
  }
  std::function<void()> job = std::move(waiting_.front());
  waiting_.pop_front();
  return job;
}

void BriefJobs::work() {
  for (bool has_left = false; !has_left;) {
    Posts posts;
    held_posts = &posts;
    const auto due = steady_clock::now() + longest_hold;
    while (!has_left && steady_clock::now() < due) {
      const std::function<void()> job = take_or_leave();
      has_left = !job;
      if (job) job();
    }
    held_posts = nullptr;
    for (auto& [post, all] : posts) {
      (*post)([all = std::move(all)]() mutable {
        for (std::function<void()>& each : all) std::exchange(each, nullptr)();
      });
    }
  }
}

}  // namespace rmproxy::net
