#include "proxy/rm/ranges.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <set>

namespace rmproxy::rm {
namespace {

TEST(Ranges, MergeWhenTheyTouch) {
  Ranges ranges;
  for (const Range range : {Range{7, 7}, {1, 2}, {4, 4}, {0, 0}, {9, 8}}) ranges.add(range);
  EXPECT_EQ(ranges.to_string(), "1-2,4-4,7-7");
  ranges.add(3);
  EXPECT_EQ(ranges.to_string(), "1-4,7-7");
  EXPECT_EQ(ranges.contiguous(), 4U);
  EXPECT_EQ(ranges.highest(), 7U);
}

TEST(Ranges, ReachTheHighestNumberWithoutOverflow) {
  Ranges ranges;
  ranges.add({5, std::numeric_limits<MessageNumber>::max()});
  ranges.add(max_message_number);
  ranges.add(1);
  EXPECT_EQ(ranges.to_string(), "1-1,5-18446744073709551615");
}

TEST(Ranges, RefuseDamagedText) {
  EXPECT_EQ(Ranges::parse(""), Ranges());
  for (const char* text : {"1", "1-", "2-1", "0-1", "1-2,", ",1-2", "1-2-3", "a-b"}) {
    EXPECT_EQ(Ranges::parse(text), std::nullopt) << text;
  }
}

TEST(Ranges, BehaveLikeASetOfNumbers) {
  EXPECT_TRUE(rc::check([](const std::vector<std::uint16_t>& choices) {
    Ranges ranges;
    std::set<MessageNumber> model;
    for (const MessageNumber choice : choices) {
      const Range range{1 + choice % 200, 1 + choice % 200 + choice / 200 % 7};
      ranges.add(range);
      for (MessageNumber n = range.lower; n <= range.upper; ++n) model.insert(n);
    }
    for (MessageNumber n = 0; n < 210; ++n) RC_ASSERT(ranges.contains(n) == model.contains(n));
    for (std::size_t i = 1; i < ranges.list().size(); ++i) {
      RC_ASSERT(ranges.list()[i - 1].upper + 1 < ranges.list()[i].lower);
    }
    RC_ASSERT(!model.contains(ranges.contiguous() + 1));
    RC_ASSERT(Ranges::parse(ranges.to_string()) == ranges);
  }));
}

}  // namespace
}  // namespace rmproxy::rm
