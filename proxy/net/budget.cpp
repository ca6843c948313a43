// Paused connections queue, and each that resumes wakes the next while there is room.
#include "proxy/net/budget.h"

#include <limits>
#include <utility>

namespace rmproxy::net {
namespace {

constexpr std::size_t small_request_size = 8 << 10;
constexpr std::size_t unlimited = std::numeric_limits<std::size_t>::max();

}  // namespace

std::size_t Budget::Share::allowance() {
  if (!paused_ && !budget_.is_spent()) return unlimited;
  if (held_ < small_request_size) return small_request_size - held_;

  const std::lock_guard lock(budget_.mutex_);
  const bool spent = budget_.is_spent();
  if (spent && budget_.right_of_way_ == nullptr) budget_.right_of_way_ = this;
  paused_ = spent && budget_.right_of_way_ != this;
  if (paused_) {
    if (!place_in_queue_) place_in_queue_ = budget_.queue_.insert(budget_.queue_.end(), this);
    return 0;
  }
  leave_queue();
  budget_.resume_next();
  return unlimited;
}

void Budget::Share::hold(std::size_t size) {
  if (size <= held_) return;
  budget_.used_ += size - held_;
  held_ = size;
}

void Budget::Share::release() {
  if (held_ == 0) return;
  const std::lock_guard lock(budget_.mutex_);
  budget_.used_ -= std::exchange(held_, 0);
  paused_ = false;
  leave_queue();
  if (budget_.right_of_way_ == this) budget_.right_of_way_ = nullptr;
  budget_.resume_next();
}

void Budget::Share::leave_queue() {
  if (place_in_queue_) budget_.queue_.erase(*place_in_queue_);
  place_in_queue_.reset();
}

void Budget::resume_next() {
  if (queue_.empty()) return;
  Share* const next = queue_.front();
  if (is_spent()) {
    if (right_of_way_ != nullptr) return;
    right_of_way_ = next;
  }
  next->leave_queue();
  next->resume_();
}

}  // namespace rmproxy::net
