#include "proxy/channel/posted_answers.h"

#include <gtest/gtest.h>

namespace rmproxy::channel {
namespace {

TEST(PostedAnswers, AnAnswerMayComeBeforeOrAfterItIsAwaited) {
  PostedAnswers posted;
  PostedAnswers::Expectation early(posted, "urn:early");
  PostedAnswers::Expectation late(posted, "urn:late");
  std::vector<int> taken;
  const auto take = [&](const http::ReceivedResponse& answer) { taken.push_back(answer.status); };

  EXPECT_TRUE(posted.deliver("urn:early", {200}));
  early.await(take);
  late.await(take);
  EXPECT_TRUE(posted.deliver("urn:late", {500}));
  EXPECT_TRUE(posted.deliver("urn:late", {501}));

  EXPECT_EQ(taken, (std::vector{200, 500}));
}

TEST(PostedAnswers, NoneIsTakenOnceItsRequestIsOver) {
  PostedAnswers posted;
  { const PostedAnswers::Expectation over(posted, "urn:over"); }
  EXPECT_FALSE(posted.deliver("urn:over", {200}));
}

TEST(PostedAnswers, ARefusalOfARecentMessageIsHeededOnceByItsContext) {
  PostedAnswers posted;
  for (int n = 0; n < 5000; ++n) posted.note_sent(std::to_string(n), "urn:context");

  EXPECT_FALSE(posted.note_refusal("0", {}));
  EXPECT_TRUE(posted.note_refusal("4999", {}));

  EXPECT_FALSE(posted.take_refusal("urn:other"));
  EXPECT_TRUE(posted.take_refusal("urn:context"));
  EXPECT_FALSE(posted.take_refusal("urn:context"));
}

}  // namespace
}  // namespace rmproxy::channel
