#include "proxy/core/runtime/batcher.h"

#include <gmock/gmock.h>

namespace rmproxy::core {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

struct Counter : Persistent, std::enable_shared_from_this<Counter> {
  void save(std::vector<store::Write>& writes) override {
    writes.emplace_back(store::Fact{"count", std::to_string(count)});
  }
  int count = 0;
};

struct JournalTest : ::testing::Test {
  void write() { journal.write(store::Fact{"a", "b"}); }
  void let_out(int effect) {
    journal.then([this, effect] { effects.push_back(effect); });
  }

  Batcher journal{store::Epoch{1}};
  std::vector<int> effects;
};

TEST_F(JournalTest, AnEffectThatFollowsNoWriteLeavesAtOnce) {
  let_out(1);
  EXPECT_THAT(effects, ElementsAre(1));
}

TEST_F(JournalTest, AnEffectWaitsForEveryWriteBeforeItAndForNoLaterOne) {
  write();
  let_out(1);
  journal.seal();
  let_out(2);
  write();
  let_out(3);
  EXPECT_THAT(effects, IsEmpty());

  journal.committed();
  EXPECT_THAT(effects, ElementsAre(1, 2));
  journal.seal();
  journal.committed();
  EXPECT_THAT(effects, ElementsAre(1, 2, 3));
}

TEST_F(JournalTest, AnEffectMaySealTheNextBatch) {
  write();
  journal.then([this] {
    write();
    let_out(2);
    journal.seal();
  });
  let_out(1);
  journal.seal();
  journal.committed();
  EXPECT_THAT(effects, ElementsAre(1));
  journal.committed();
  EXPECT_THAT(effects, ElementsAre(1, 2));
}

TEST_F(JournalTest, AnObjectIsSavedOnceInItsLastStateEvenIfAllOthersHaveLetGoOfIt) {
  auto counter = std::make_shared<Counter>();
  for (; counter->count < 3; ++counter->count) journal.touch(*counter);
  counter.reset();
  const store::Batch batch = journal.seal();
  ASSERT_EQ(batch.writes.size(), 1U);
  EXPECT_EQ(std::get<store::Fact>(batch.writes[0]).value, "3");
}

}  // namespace
}  // namespace rmproxy::core
