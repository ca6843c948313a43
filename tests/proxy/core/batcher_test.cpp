#include "proxy/core/runtime/batcher.h"

#include <gtest/gtest.h>

namespace rmproxy::core {
namespace {

struct Counter : Persistent, std::enable_shared_from_this<Counter> {
  void save(std::vector<store::Write>& writes) override {
    writes.emplace_back(store::Fact{"count", std::to_string(count)});
  }
  int count = 0;
};

struct BatcherTest : ::testing::Test {
  void write() { batcher.write(store::Fact{"a", "b"}); }
  void let_out(int effect) {
    batcher.then([this, effect] { effects.push_back(effect); });
  }

  Batcher batcher{store::Epoch{1}};
  std::vector<int> effects;
};

TEST_F(BatcherTest, AnEffectThatFollowsNoWriteLeavesAtOnce) {
  let_out(1);
  EXPECT_EQ(effects, (std::vector{1}));
}

TEST_F(BatcherTest, AnEffectWaitsForEveryWriteBeforeItAndForNoLaterOne) {
  write();
  let_out(1);
  batcher.seal();
  let_out(2);
  write();
  let_out(3);
  EXPECT_TRUE(effects.empty());

  batcher.committed();
  EXPECT_EQ(effects, (std::vector{1, 2}));
  batcher.seal();
  batcher.committed();
  EXPECT_EQ(effects, (std::vector{1, 2, 3}));
}

TEST_F(BatcherTest, AnEffectMaySealTheNextBatch) {
  write();
  batcher.then([this] {
    write();
    let_out(2);
    batcher.seal();
  });
  let_out(1);
  batcher.seal();
  batcher.committed();
  EXPECT_EQ(effects, (std::vector{1}));
  batcher.committed();
  EXPECT_EQ(effects, (std::vector{1, 2}));
}

TEST_F(BatcherTest, AnObjectIsSavedOnceInItsLastStateEvenIfAllOthersHaveLetGoOfIt) {
  auto counter = std::make_shared<Counter>();
  for (; counter->count < 3; ++counter->count) batcher.touch(*counter);
  counter.reset();
  const store::Batch batch = batcher.seal();
  ASSERT_EQ(batch.writes.size(), 1U);
  EXPECT_EQ(std::get<store::Fact>(batch.writes[0]).value, "3");
}

}  // namespace
}  // namespace rmproxy::core
