#include "proxy/net/brief_jobs.h"

#include <map>
#include <thread>

#include "proxy/net/reactor.h"

namespace rmproxy::net {
namespace {

using Posts = std::map<Reactor*, std::vector<std::function<void()>>>;

constexpr std::size_t backlog_for_a_worker = 16;
constexpr Duration longest_hold{2};

thread_local Posts* held_posts = nullptr;

}  // namespace

void BriefJobs::add(std::function<void()> job, Reactor* reactor) {
  static const std::size_t cores = std::max(std::thread::hardware_concurrency(), 1U);
  {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(job));
    if (workers_ == cores || waiting_.size() <= workers_ * backlog_for_a_worker) return;
    ++workers_;
  }
  const auto wake = [this] { loop_.offload([this] { work(); }); };
  reactor == nullptr ? wake() : reactor->post(wake);
}

bool BriefJobs::hold_post(Reactor& reactor, std::function<void()>& work) {
  if (held_posts != nullptr) (*held_posts)[&reactor].push_back(std::move(work));
  return held_posts != nullptr;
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
    for (const Moment due = Clock::now() + longest_hold; !has_left && Clock::now() < due;) {
      const std::function<void()> job = take_or_leave();
      has_left = !job;
      if (job) job();
    }
    held_posts = nullptr;
    for (auto& [reactor, all] : posts) {
      reactor->post([all = std::move(all)]() mutable {
        for (std::function<void()>& each : all) std::exchange(each, nullptr)();
      });
    }
  }
}

}  // namespace rmproxy::net
