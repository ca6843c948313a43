#include "proxy/core/deliveries/story.h"

#include <gtest/gtest.h>

namespace rmproxy::core {
namespace {

TEST(Story, ADetailBelongsToTheEventThatFollowsIt) {
  std::string story;
  add_detail(story, Instant(Duration(5)), "<a>\n</a>");
  add_event(story, Instant(Duration(5)), "refused");
  add_event(story, Instant(Duration(6)), "retried");

  const std::vector<Event> events = events_in(story);
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[0].detail, "<a> </a>");
  EXPECT_EQ(events[1].detail, "");
}

TEST(Story, StaysShortAndKeepsItsLinks) {
  std::string story;
  add_event(story, {}, std::string(resent_from_note) + "17");
  for (int i = 0; i < 100; ++i) add_event(story, {}, std::string(500, 'x'));

  EXPECT_LT(story.size(), 4096);
  EXPECT_EQ(events_in(story).front().link(resent_from_note), store::DeliveryId{17});
}

}  // namespace
}  // namespace rmproxy::core
