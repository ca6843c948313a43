#include "store/writer.h"

#include <pthread.h>

#include <utility>

namespace rmproxy::store {

Writer::Writer() : thread_([this] { run(); }) {
  pthread_setname_np(thread_.native_handle(), "rmproxy-store");
}

Writer::~Writer() {
  submit([this] { stopping_ = true; });
  thread_.join();
}

void Writer::submit(std::function<void()> job) {
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
  }
  changed_.notify_one();
}

void Writer::run() {
  while (!stopping_) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !jobs_.empty(); });
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

}  // namespace rmproxy::store
