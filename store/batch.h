// A unit of work for the store: writes that commit together, then reads that see them.
#pragma once

#include <functional>
#include <vector>

#include "store/database.h"

namespace rmproxy::store {

struct Batch {
  Epoch epoch{};
  std::vector<Write> writes;
  std::vector<std::function<void(Reader&)>> reads;
};

// A read that fails makes the outcome unknown, so that the store is opened anew.
inline Commit perform(Database& database, const Batch& batch) {
  Commit commit = database.commit(batch.epoch, batch.writes);
  if (commit.outcome != Commit::Outcome::committed) return commit;
  try {
    for (const auto& read : batch.reads) read(database);
  } catch (const Failure& failure) {
    return {Commit::Outcome::unknown, failure.what()};
  }
  return commit;
}

}  // namespace rmproxy::store
