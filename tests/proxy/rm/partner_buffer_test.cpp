#include "proxy/rm/partner_buffer.h"

#include <gtest/gtest.h>

namespace rmproxy::rm {
namespace {

using namespace std::chrono_literals;

class PartnerBufferTest : public testing::Test {
 protected:
  // The highest number that has left.
  MessageNumber report(std::string_view ranges, std::optional<std::uint32_t> room) {
    const Acknowledgement ack{.ranges = Ranges::parse(ranges).value(), .buffer_remaining = room};
    buffer.on_report(ack, now);
    MessageNumber left = 0;
    while (left < ack.ranges.highest() && buffer.has_left(left + 1)) ++left;
    return left;
  }

  Instant now{1h};
  PartnerBuffer buffer;
};

TEST_F(PartnerBufferTest, TheFirstReportMayCountTheMessageThatItAcknowledges) {
  EXPECT_EQ(report("1-1", 7), 0U);
  EXPECT_EQ(report("1-6", 3), 1U);
  EXPECT_EQ(report("1-6", 8), 6U);
  EXPECT_EQ(buffer.known_size(), 8U);
}

TEST_F(PartnerBufferTest, AnUnusualSizeIsMeasuredBeforeMoreIsSent) {
  EXPECT_EQ(report("1-1", 31), 0U);
  EXPECT_TRUE(buffer.is_being_measured());
  EXPECT_EQ(report("1-1", 32), 1U);
  EXPECT_FALSE(buffer.is_being_measured());
}

TEST_F(PartnerBufferTest, AReportThatNeverChangesIsOfAnEmptyBuffer) {
  EXPECT_EQ(report("1-1", 100), 0U);
  now += 59s;
  EXPECT_EQ(report("1-1", 100), 0U);
  now += 1s;
  EXPECT_EQ(report("1-1", 100), 1U);
  EXPECT_EQ(report("1-2", 100), 2U);
}

TEST_F(PartnerBufferTest, WhatIsHeldPastAGapDoesNotCountAgainstWhatIsBeforeIt) {
  buffer = PartnerBuffer(8);
  EXPECT_EQ(report("1-3,5-6", 5), 2U);
  EXPECT_EQ(report("1-3,5-6", 6), 3U);
}

TEST_F(PartnerBufferTest, AllHaveLeftWhereThereIsNoReportOrItIsOurOwn) {
  EXPECT_EQ(report("1-2", std::nullopt), 2U);
  EXPECT_EQ(report("1-3", largest_buffer), 3U);
  EXPECT_EQ(report("1-4", 0), 4U);
}

}  // namespace
}  // namespace rmproxy::rm
