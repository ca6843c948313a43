// The loop's threads: one for each reactor, and workers for blocking jobs.
#include "proxy/net/loop.h"

#include <condition_variable>
#include <csignal>
#include <deque>
#include <thread>
#include <utility>

#include "proxy/net/reactor.h"

namespace rmproxy::net {
namespace {

// Starts threads only as jobs need them.
class Workers {
 public:
  ~Workers() {
    wait_until_idle();
    {
      const std::lock_guard lock(mutex_);
      closing_ = true;
    }
    job_added_.notify_all();
  }

  void add(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    ++unfinished_;
    if (threads_.size() < std::min(unfinished_, max_threads_)) {
      threads_.emplace_back([this] { work(); });
    }
    job_added_.notify_one();
  }

  void wait_until_idle() {
    std::unique_lock lock(mutex_);
    all_finished_.wait(lock, [this] { return unfinished_ == 0; });
  }

 private:
  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      job_added_.wait(lock, [this] { return closing_ || !jobs_.empty(); });
      if (jobs_.empty()) return;
      std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      std::exchange(job, nullptr)();
      lock.lock();
      if (--unfinished_ == 0) all_finished_.notify_all();
    }
  }

  const std::size_t max_threads_ = std::max(4U, std::thread::hardware_concurrency());
  std::mutex mutex_;
  std::condition_variable job_added_;
  std::condition_variable all_finished_;
  std::deque<std::function<void()>> jobs_;
  std::size_t unfinished_ = 0;
  bool closing_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace

struct Loop::Impl {
  std::vector<std::shared_ptr<Reactor>> reactors;
  Workers workers;

  Reactor& main() const { return *reactors.front(); }
};

const std::vector<std::shared_ptr<Reactor>>& reactors_of(Loop& loop) {
  return loop.impl().reactors;
}

Loop::Loop(unsigned threads) : impl_(std::make_unique<Impl>()) {
  // OpenSSL writes to sockets without MSG_NOSIGNAL.
  std::signal(SIGPIPE, SIG_IGN);
  do {
    impl_->reactors.push_back(std::make_shared<Reactor>());
  } while (impl_->reactors.size() < threads);
}

Loop::~Loop() {
  impl_->workers.wait_until_idle();
  for (const auto& reactor : impl_->reactors) reactor->shut_down();
}

void Loop::run(const std::function<void()>& on_idle) {
  {
    std::vector<std::jthread> others;
    for (std::size_t i = 1; i < impl_->reactors.size(); ++i) {
      others.emplace_back([reactor = impl_->reactors[i]](const std::stop_token& token) {
        const std::stop_callback on_stop(token, [&] { reactor->stop(); });
        reactor->run({});
      });
    }
    impl_->main().run(on_idle);
  }
  impl_->workers.wait_until_idle();
  for (const auto& reactor : impl_->reactors) reactor->restart();
}

void Loop::stop() { impl_->main().stop(); }
void Loop::post(std::function<void()> work) { impl_->main().post(std::move(work)); }
bool Loop::is_current() const { return impl_->main().is_current(); }
void Loop::offload(std::function<void()> work) { impl_->workers.add(std::move(work)); }

void Loop::on_signal(int signal, std::function<void()> handler) {
  impl_->main().on_signal(signal, std::move(handler));
}

struct Timer::Impl {
  std::function<void()> handler;
  Alarm alarm;

  explicit Impl(Loop& loop)
      : alarm(reactors_of(loop).front(), [this] { std::exchange(handler, nullptr)(); }) {}
};

Timer::Timer(Loop& loop) : impl_(std::make_shared<Impl>(loop)) {}
Timer::~Timer() = default;

void Timer::set(Duration delay, std::function<void()> handler) {
  impl_->handler = std::move(handler);
  impl_->alarm.set(impl_->handler ? after(delay) : no_deadline);
}

}  // namespace rmproxy::net
