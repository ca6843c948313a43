#include "proxy/core/runtime/batcher.h"

namespace rmproxy::core {

store::Batch Batcher::seal() {
  open_.writes.reserve(open_.writes.size() + changed_.size());
  for (const std::shared_ptr<Persistent>& object : changed_) {
    object->changed_ = false;
    object->save(open_.writes);
  }
  changed_.clear();
  after_committing_.swap(after_open_);
  committing_ = true;
  open_.epoch = epoch_;
  return std::exchange(open_, {});
}

void Batcher::committed() {
  committing_ = false;
  // Taken out first: an effect may lead to the next batch being sealed.
  for (const std::function<void()>& effect : std::exchange(after_committing_, {})) effect();
}

}  // namespace rmproxy::core
