// The loop and its reactors, on Asio. No other file includes Asio, which keeps the build short.
#include "proxy/net/reactor.h"

#include <atomic>
#include <boost/asio/basic_signal_set.hpp>
#include <boost/asio/basic_waitable_timer.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <csignal>
#include <list>
#include <thread>
#include <utility>

#include "proxy/net/brief_jobs.h"
#include "proxy/net/readiness.h"

namespace rmproxy::net {
namespace {

namespace asio = boost::asio;
using Executor = asio::io_context::executor_type;
using ErrorCode = boost::system::error_code;

// How long a loop that never runs out of work goes without calling on_idle.
constexpr Duration longest_busy_spell{5};
constexpr Duration unwatched_retry_delay{10};

thread_local const Reactor* current_reactor = nullptr;

class CurrentReactor {
 public:
  explicit CurrentReactor(const Reactor& reactor)
      : outer_(std::exchange(current_reactor, &reactor)) {}
  ~CurrentReactor() { current_reactor = outer_; }

 private:
  const Reactor* outer_;
};

struct SingleThreadContext : asio::io_context {
  SingleThreadContext() : asio::io_context(1) {}
  using asio::execution_context::shutdown;
};

struct SignalWait {
  asio::basic_signal_set<Executor> signals;
  std::function<void()> handler;

  SignalWait(const Executor& executor, int signal, std::function<void()> on_signal)
      : signals(executor, signal), handler(std::move(on_signal)) {}

  void wait() {
    signals.async_wait([this](ErrorCode error, int /*signal*/) {
      if (error) return;
      wait();
      handler();
    });
  }
};

// Threads start only as jobs need them, since each takes address space.
class Workers {
 public:
  void add(std::function<void()> job) {
    const std::lock_guard lock(mutex_);
    if (threads_.size() < std::min(++unfinished_, max_threads_)) {
      threads_.emplace_back([this] { jobs_.run(); });
    }
    asio::post(jobs_.get_executor(), [this, job = std::move(job)]() mutable {
      std::exchange(job, nullptr)();
      if (--unfinished_ == 0) unfinished_.notify_all();
    });
  }

  void wait_until_idle() const {
    while (const unsigned count = unfinished_) unfinished_.wait(count);
  }

 private:
  const unsigned max_threads_ = std::max(4U, std::thread::hardware_concurrency());
  std::mutex mutex_;
  std::atomic<unsigned> unfinished_ = 0;
  asio::io_context jobs_;
  std::vector<std::jthread> threads_;
  // Last, so that it goes first and the threads can end.
  asio::executor_work_guard<Executor> keep_running_{jobs_.get_executor()};
};

}  // namespace

struct Reactor::Impl {
  SingleThreadContext context;
  asio::executor_work_guard<Executor> keep_running{context.get_executor()};
  asio::posix::basic_stream_descriptor<Executor> sockets{context.get_executor(),
                                                         ::epoll_create1(EPOLL_CLOEXEC)};
  Readiness readiness{sockets.native_handle()};
  std::mutex running;
  std::mutex posting;
  bool accepts_work = true;
  const Post post = [this](std::function<void()> work) {
    const std::lock_guard lock(posting);
    if (accepts_work) asio::post(context.get_executor(), std::move(work));
  };

  void await_sockets() {
    sockets.async_wait(asio::posix::descriptor_base::wait_read, [this](ErrorCode error) {
      if (error) return;
      readiness.report_ready_members();
      await_sockets();
    });
  }
};

Reactor::Reactor() : impl_(std::make_unique<Impl>()) { impl_->await_sockets(); }
Reactor::~Reactor() = default;

void Reactor::run(const std::function<void()>& on_idle) {
  const std::lock_guard running(impl_->running);
  const CurrentReactor current(*this);
  asio::io_context& context = impl_->context;
  if (!on_idle) {
    context.run();
    return;
  }
  do {
    const Moment overdue = after(longest_busy_spell);
    while (context.poll_one() > 0 && Clock::now() < overdue) {
    }
    if (!context.stopped()) on_idle();
  } while (context.run_one() > 0);
}

bool Reactor::is_current() const { return current_reactor == this; }

void Reactor::post(std::function<void()> work) {
  BriefJobs::post_in_time(impl_->post, std::move(work));
}

void Reactor::dispatch(std::function<void()> work) {
  if (is_current()) return work();
  post(std::move(work));
}

void Reactor::tidy(std::function<void()> work) {
  if (is_current()) return work();
  const std::unique_lock stopped(impl_->running, std::try_to_lock);
  if (!stopped) return post(std::move(work));
  const CurrentReactor current(*this);
  work();
}

struct Loop::Impl {
  std::vector<std::shared_ptr<Reactor>> reactors;
  std::list<SignalWait> signal_waits;
  BriefJobs brief_jobs{[this](std::function<void()> work) { workers.add(std::move(work)); }};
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

// A reactor may outlive the loop, so its waiting work is dropped, and whatever is posted later.
Loop::~Loop() {
  impl_->workers.wait_until_idle();
  for (const auto& reactor : impl_->reactors) {
    std::unique_lock lock(reactor->impl_->posting);
    reactor->impl_->accepts_work = false;
    lock.unlock();
    reactor->impl_->context.shutdown();
  }
}

void Loop::run(const std::function<void()>& on_idle) {
  {
    std::vector<std::jthread> others;
    for (std::size_t i = 1; i < impl_->reactors.size(); ++i) {
      others.emplace_back([reactor = impl_->reactors[i]](const std::stop_token& token) {
        const std::stop_callback on_stop(token, [&] { reactor->impl_->context.stop(); });
        reactor->run({});
      });
    }
    impl_->main().run(on_idle);
  }
  impl_->workers.wait_until_idle();
  for (const auto& reactor : impl_->reactors) reactor->impl_->context.restart();
}

void Loop::stop() { impl_->main().impl_->context.stop(); }
void Loop::post(std::function<void()> work) { impl_->main().post(std::move(work)); }
bool Loop::is_current() const { return impl_->main().is_current(); }
void Loop::offload(std::function<void()> work) { impl_->workers.add(std::move(work)); }

void Loop::offload_brief(std::function<void()> work) {
  impl_->brief_jobs.add(std::move(work),
                        current_reactor == nullptr ? nullptr : &current_reactor->impl_->post);
}

void Loop::on_signal(int signal, std::function<void()> handler) {
  const Executor executor = impl_->main().impl_->context.get_executor();
  impl_->signal_waits.emplace_back(executor, signal, std::move(handler)).wait();
}

struct Alarm::Impl : std::enable_shared_from_this<Impl> {
  asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor> timer;
  std::function<void()> ring;
  Moment due = no_deadline;
  Moment armed = no_deadline;

  Impl(const Executor& executor, std::function<void()> on_ring)
      : timer(executor), ring(std::move(on_ring)) {}

  void arm_unless_sooner() {
    if (armed <= due) return;
    armed = due;
    timer.expires_at(armed);
    timer.async_wait([self = shared_from_this()](ErrorCode error) {
      if (!error) self->wake();
    });
  }

  void wake() {
    armed = no_deadline;
    if (Clock::now() < due) return arm_unless_sooner();
    due = no_deadline;
    ring();
  }
};

Alarm::Alarm(std::shared_ptr<Reactor> reactor, std::function<void()> ring)
    : reactor_(std::move(reactor)),
      impl_(std::make_shared<Impl>(reactor_->impl_->context.get_executor(), std::move(ring))) {}

Alarm::~Alarm() {
  impl_->due = no_deadline;
  ErrorCode ignored;
  impl_->timer.cancel(ignored);
}

void Alarm::set(Moment moment) {
  impl_->due = moment;
  impl_->arm_unless_sooner();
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

struct Watch::Impl final : Readiness::Member, std::enable_shared_from_this<Impl> {
  std::function<void()> ready;
  bool awaits_turn = false;
  bool abandoned = false;

  Impl(Readiness& set, int descriptor, std::function<void()> handler)
      : Member(set, descriptor), ready(std::move(handler)) {}

  void on_ready() override {
    const std::shared_ptr<Impl> outlives_the_call = shared_from_this();
    ready();
  }
};

Watch::Watch(std::shared_ptr<Reactor> reactor, Socket socket, std::function<void()> ready)
    : reactor_(std::move(reactor)),
      socket_(std::move(socket)),
      impl_(std::make_shared<Impl>(reactor_->impl_->readiness, descriptor(), std::move(ready))) {}

Watch::~Watch() {
  impl_->abandoned = true;
  impl_->leave();
}

void Watch::await_readable() { await(EPOLLIN); }
void Watch::await_writable() { await(EPOLLOUT); }

// While the system has no room to watch the socket, it is tried now and then.
void Watch::await(std::uint32_t events) {
  if (impl_->await(events)) return;
  if (!retry_) retry_.emplace(reactor_, [impl = impl_.get()] { impl->on_ready(); });
  retry_->set(after(unwatched_retry_delay));
}

void Watch::await_next_turn() {
  if (std::exchange(impl_->awaits_turn, true)) return;
  reactor_->post([self = impl_] {
    self->awaits_turn = false;
    if (!self->abandoned) self->ready();
  });
}

}  // namespace rmproxy::net
