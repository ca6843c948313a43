#include "proxy/core/runtime/scheduler.h"

#include <gtest/gtest.h>

namespace rmproxy::core {
namespace {

struct Sleeper : Actor {
  using Actor::Actor;
  void advance() override { ++turns; }
  int turns = 0;
};

constexpr Instant at(int milliseconds) { return Instant(Duration(milliseconds)); }

TEST(Scheduler, AnActorThatIsWokenTwiceAdvancesOnce) {
  Scheduler scheduler;
  const auto sleeper = std::make_shared<Sleeper>(scheduler);
  sleeper->wake();
  sleeper->wake();
  EXPECT_EQ(sleeper->turns, 0);
  scheduler.run(at(0));
  EXPECT_EQ(sleeper->turns, 1);
}

TEST(Scheduler, AnActorWakesAtTheEarliestTimeThatItAskedFor) {
  Scheduler scheduler;
  const auto sleeper = std::make_shared<Sleeper>(scheduler);
  for (const int time : {20, 10, 30}) sleeper->wake_by(at(time));
  scheduler.run(at(9));
  EXPECT_EQ(sleeper->turns, 0);
  scheduler.run(at(10));
  EXPECT_EQ(sleeper->turns, 1);
  EXPECT_EQ(scheduler.next_deadline(), never);
}

TEST(Scheduler, TheEarliestTimeOfAllGivesADeadlineThatTheClockCanBeTakenFrom) {
  Scheduler scheduler;
  const auto sleeper = std::make_shared<Sleeper>(scheduler);
  sleeper->wake_by(Instant::min());
  EXPECT_EQ(scheduler.next_deadline() - at(10), Duration(-10));
}

TEST(Scheduler, AnActorThatIsGoneLeavesNoTimer) {
  Scheduler scheduler;
  std::make_shared<Sleeper>(scheduler)->wake_by(at(10));
  EXPECT_EQ(scheduler.next_deadline(), never);
}

}  // namespace
}  // namespace rmproxy::core
