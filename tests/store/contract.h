// What every store::Database must do. To hold another one to it, give it a Backend and add
//
//     INSTANTIATE_TEST_SUITE_P(Name, Contract, ::testing::Values(make_backend<ItsBackend>));
#pragma once

#include <gtest/gtest.h>

#include <memory>

#include "store/database.h"

namespace rmproxy::store::testing {

// An empty store. One that is not to be had calls GTEST_SKIP() in open().
class Backend {
 public:
  virtual ~Backend() = default;
  // Closes the database, if it is open, and opens it anew. Null after a skip.
  virtual Database* open() = 0;
  virtual Snapshot load(Database& database) { return database.load(); }
};

template <typename Kind>
std::unique_ptr<Backend> make_backend() {
  return std::make_unique<Kind>();
}

class Contract : public ::testing::TestWithParam<std::unique_ptr<Backend> (*)()> {
 protected:
  void SetUp() override { reopen(); }

  Snapshot reopen() {
    database = backend_->open();
    Snapshot snapshot = database != nullptr ? backend_->load(*database) : Snapshot{};
    epoch = snapshot.epoch;
    return snapshot;
  }

  void commit(const std::vector<Write>& writes) {
    const Commit result = database->commit(epoch, writes);
    ASSERT_EQ(result.outcome, Commit::Outcome::committed) << result.cause;
  }

  Database* database = nullptr;
  Epoch epoch{};

 private:
  std::unique_ptr<Backend> backend_ = GetParam()();
};

}  // namespace rmproxy::store::testing
