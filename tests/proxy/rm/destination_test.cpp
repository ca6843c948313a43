#include "proxy/rm/destination.h"

#include <gtest/gtest.h>

namespace rmproxy::rm {
namespace {

using Admission = Destination::Admission;

Destination having(std::initializer_list<MessageNumber> numbers) {
  Destination destination;
  for (const MessageNumber number : numbers) destination.record({.number = number});
  return destination;
}

TEST(Destination, TakesEachNumberOnce) {
  const Destination destination = having({1, 3});
  EXPECT_EQ(destination.admit({.number = 2}), Admission::fresh);
  EXPECT_EQ(destination.admit({.number = 3}), Admission::duplicate);
}

TEST(Destination, TellsAnEarlyMessageFromOneThatFillsAGap) {
  const Destination destination = having({1, 4});
  EXPECT_TRUE(destination.fills_gap(2));
  EXPECT_FALSE(destination.is_early(2));
  EXPECT_FALSE(destination.fills_gap(3));
  EXPECT_TRUE(destination.is_early(3));
  EXPECT_FALSE(having({1}).fills_gap(2));
}

TEST(Destination, OnceClosedStillKnowsADuplicateButTakesNothingNew) {
  Destination destination = having({2});
  destination.close();
  EXPECT_EQ(destination.admit({.number = 2}), Admission::duplicate);
  EXPECT_EQ(destination.admit({.number = 1}), Admission::closed);
  EXPECT_TRUE(destination.is_complete());
}

TEST(Destination, IsNotRevivedByALateClose) {
  Destination destination;
  destination.terminate();
  destination.close();
  EXPECT_EQ(destination.phase(), Destination::Phase::terminated);
}

TEST(Destination, AfterTheLastMessageWaitsOnlyForTheGapsBelowIt) {
  Destination destination;
  destination.record({.number = 2, .last = true});
  EXPECT_EQ(destination.admit({.number = 3}), Admission::past_last);
  EXPECT_FALSE(destination.is_complete());
  destination.record({.number = 1});
  EXPECT_TRUE(destination.is_complete());
}

TEST(Destination, RefusesALastMessageBelowANumberThatItHas) {
  EXPECT_EQ(having({3}).admit({.number = 2, .last = true}), Admission::past_last);
}

TEST(Destination, RefusesTheNumberAtTheLimit) {
  EXPECT_EQ(Destination().admit({.number = max_message_number - 1}), Admission::fresh);
  EXPECT_EQ(Destination().admit({.number = max_message_number}), Admission::rollover);
}

}  // namespace
}  // namespace rmproxy::rm
