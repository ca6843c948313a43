// Gathers the core's writes into batches, and holds back whatever depends on them.
//
// Promise: the core changes its memory at once, but nothing leaves the process until all that was
//          written before it has been synced. A read sees every write that was made before it.
// Failure: a failed commit is not reported here. The whole core is thrown away and loaded again,
//          as after a crash.
#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "store/batch.h"

namespace rmproxy::core {

// An object that is saved once per batch, however often it changed.
class Persistent {
 public:
  virtual ~Persistent() = default;
  virtual void save(std::vector<store::Write>& writes) = 0;

 private:
  friend class Batcher;
  bool changed_ = false;
};

class Batcher {
 public:
  explicit Batcher(store::Epoch epoch) : epoch_(epoch) {}

  void write(store::Write&& write) { open_.writes.push_back(std::move(write)); }

  template <typename Object>
  void touch(Object& object) {
    if (!std::exchange(static_cast<Persistent&>(object).changed_, true)) {
      changed_.push_back(std::static_pointer_cast<Object>(object.shared_from_this()));
    }
  }

  // Runs `effect` once everything written so far is durable, which may be now.
  template <typename Effect>
  void then(Effect&& effect) {
    if (has_writes()) {
      after_open_.emplace_back(std::forward<Effect>(effect));
    } else if (committing_) {
      after_committing_.emplace_back(std::forward<Effect>(effect));
    } else {
      effect();
    }
  }

  // `query` runs on the store's thread, so it must own what it uses; `use` gets its result here.
  template <typename Query, typename Use>
  void read(Query query, Use use) {
    auto result = std::make_shared<std::invoke_result_t<Query, store::Reader&>>();
    open_.reads.emplace_back(
        [result, query = std::move(query)](store::Reader& reader) { *result = query(reader); });
    after_open_.emplace_back([result, use = std::move(use)]() mutable { use(std::move(*result)); });
  }

  // The work that waits for the next batch.
  std::size_t pending() const { return open_.writes.size() + changed_.size() + open_.reads.size(); }
  bool is_committing() const { return committing_; }

  // Lets go of all that waits, unwritten.
  void clear() { *this = Batcher(epoch_); }

  // One batch at a time: seal() it, and report it committed() before sealing the next.
  store::Batch seal();
  void committed();

 private:
  bool has_writes() const { return !open_.writes.empty() || !changed_.empty(); }

  store::Epoch epoch_;
  store::Batch open_;
  std::vector<std::shared_ptr<Persistent>> changed_;
  std::vector<std::function<void()>> after_open_;
  std::vector<std::function<void()>> after_committing_;
  bool committing_ = false;
};

}  // namespace rmproxy::core
