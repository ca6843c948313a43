// Paused shares queue, and each that resumes wakes the next while there is room.
#include "proxy/net/budget.h"

#include <algorithm>
#include <condition_variable>
#include <limits>
#include <utility>

namespace rmproxy::net {
namespace {

constexpr std::size_t small_request_size = 8 << 10;
constexpr std::size_t small_work_size = 4 << 20;
constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

std::optional<Bytes> moved_to_file(const Chunks& body, const Overflow::Place& place) {
  const std::unique_ptr<Overflow> file = Overflow::open(place, size_of(body));
  const auto append = [&](const Bytes& chunk) { return file->append(chunk.view()); };
  return file && std::ranges::all_of(body, append) ? file->take() : std::nullopt;
}

}  // namespace

std::size_t Budget::Share::allowance() {
  if (!paused_ && !budget_->is_spent()) return unlimited;
  if (held_ < small_request_size) return small_request_size - held_;

  const std::lock_guard lock(budget_->mutex_);
  Line& line = budget_->line_for(use_);
  const bool spent = budget_->is_spent();
  if (spent && line.right_of_way == nullptr) line.right_of_way = this;
  paused_ = spent && line.right_of_way != this;
  if (paused_) {
    if (!place_in_queue_) place_in_queue_ = line.queue.insert(line.queue.end(), this);
    return 0;
  }
  leave_queue();
  budget_->resume_next(line);
  return unlimited;
}

void Budget::Share::hold(std::size_t size) {
  if (size <= held_) return;
  budget_->used_ += size - held_;
  held_ = size;
}

void Budget::Share::release() {
  if (held_ == 0) return;
  const std::lock_guard lock(budget_->mutex_);
  budget_->used_ -= std::exchange(held_, 0);
  paused_ = false;
  leave_queue();
  if (Line& own = budget_->line_for(use_); own.right_of_way == this) own.right_of_way = nullptr;
  for (Line& line : budget_->lines_) budget_->resume_next(line);
}

bool Budget::Share::holds_others_up() const {
  return budget_->line_for(use_).right_of_way == this && budget_->is_spent();
}

void Budget::Share::leave_queue() {
  if (place_in_queue_) budget_->line_for(use_).queue.erase(*place_in_queue_);
  place_in_queue_.reset();
}

void Budget::run(std::size_t size, const std::function<void()>& work) {
  if (size <= small_work_size) return work();
  std::condition_variable resumed;
  Share share(shared_from_this(), Use::work, [&] { resumed.notify_one(); });
  share.hold(size);
  while (share.allowance() == 0) {
    std::unique_lock lock(mutex_);
    resumed.wait(lock, [&] { return !share.place_in_queue_; });
  }
  work();
}

Chunks Budget::keep(Chunks body, std::size_t size) {
  if (size < worth_counting || body.empty()) return body;
  if (is_spent()) {
    if (std::optional<Bytes> mapped = moved_to_file(body, overflow_)) return {std::move(*mapped)};
  }
  struct Counted {
    Counted(std::shared_ptr<Budget> budget, Bytes chunk)
        : share(std::move(budget), Use::work, nullptr), bytes(std::move(chunk)) {}
    Share share;
    Bytes bytes;
  };
  const auto last = std::make_shared<Counted>(shared_from_this(), body.back());
  last->share.hold(size);
  body.back() = Bytes(last, last->bytes.view());
  return body;
}

void Budget::resume_next(Line& line) const {
  if (line.queue.empty()) return;
  Share* const next = line.queue.front();
  if (is_spent()) {
    if (line.right_of_way != nullptr) return;
    line.right_of_way = next;
  }
  next->leave_queue();
  next->resume_();
}

}  // namespace rmproxy::net
