#include "proxy/rm/source.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <sstream>

namespace rmproxy::rm {
namespace {

using namespace std::chrono_literals;
using Failure = Source::Failure;
using Fate = Source::Fate;
using Verdict = Source::Verdict;
using testing::ElementsAre;
using testing::IsEmpty;

// A source, its clock, and the partner's side of the conversation. A step is named by its message
// number or its kind.
class SourceTest : public testing::Test {
 protected:
  void use(Version version) { source = Source({.version = version}, {}, now); }

  // The names of the steps that are due, which are then on their way.
  std::string sent() {
    static constexpr std::array kinds{"", "ask", "close", "last", "terminate"};
    std::string names;
    while (const std::optional<Source::Step> step = source.next(now)) {
      const std::string name = step->kind == Source::Step::Kind::message
                                   ? std::to_string(step->number)
                                   : kinds.at(static_cast<std::size_t>(step->kind));
      source.on_sent(*step, now);
      steps_[name] = *step;
      names += (names.empty() ? "" : " ") + name;
    }
    return names;
  }

  std::string sent_at_deadline() {
    now = std::max(now, source.deadline());
    return sent();
  }

  std::string send(int count = 1, bool awaits_reply = false) {
    for (int i = 0; i < count; ++i) source.take(awaits_reply, 0, now);
    return sent();
  }

  void answer_bare(const std::string& name) { source.on_answered(steps_.at(name), false, now); }
  void fail(const std::string& name, Failure how) { source.on_failed(steps_.at(name), how, now); }

  void answer(const std::string& name, std::string_view ranges, Acknowledgement ack = {}) {
    ack.ranges = Ranges::parse(ranges).value();
    ASSERT_TRUE(source.on_acknowledgement(ack, now));
    if (name == "close") source.on_confirmed(Source::Step::Kind::close, true, now);
    source.on_answered(steps_.at(name), true, now);
  }

  // Message 1 goes through, which opens the window to two.
  void warm_up() {
    ASSERT_EQ(send(), "1");
    answer("1", "1-1");
    ASSERT_THAT(verdicts(), ElementsAre(Verdict{1, Fate::acknowledged}));
  }

  std::vector<Verdict> verdicts() { return source.take_verdicts(); }

  const Instant start{1h};
  Instant now = start;
  Source source{{}, {}, start};

 private:
  std::map<std::string, Source::Step> steps_;
};

TEST_F(SourceTest, ResendsAfterBothIntervalsOfSilence) {
  EXPECT_EQ(send(), "1");
  answer_bare("1");
  EXPECT_EQ(sent_at_deadline(), "1");
  EXPECT_EQ(now - start, 30s);
  EXPECT_THAT(verdicts(), IsEmpty());
}

TEST_F(SourceTest, DoesNotWaitForTheTimersAfterAKnownFailure) {
  send();
  fail("1", Failure::not_received);
  EXPECT_FALSE(source.may_have_arrived(1));
  EXPECT_EQ(sent_at_deadline(), "1");
  EXPECT_LE(now - start, 100ms);
}

TEST_F(SourceTest, OpensItsWindowOnlyAsAcknowledgementsCome) {
  send();
  EXPECT_FALSE(source.can_take());
  answer("1", "1-1");
  EXPECT_EQ(send(2), "2 3");
  EXPECT_FALSE(source.can_take());
}

TEST_F(SourceTest, SendsOneAtATimeToAPartnerThatDropsEarlyMessages) {
  warm_up();
  send(2);
  answer_bare("3");
  answer("2", "1-2");
  EXPECT_EQ(sent(), "3");
  answer("3", "1-3");
  EXPECT_EQ(source.send_window(), 1U);
}

TEST_F(SourceTest, FillsAGapWhileThePartnerHoldsTheNextMessageOpen) {
  warm_up();
  send(2);
  fail("2", Failure::broken);
  EXPECT_EQ(sent_at_deadline(), "2");
  EXPECT_LE(now - start, 100ms);
}

TEST_F(SourceTest, KeepsAMessageAcknowledgedAboveAGapUntilThatFills) {
  warm_up();
  send(2);
  answer("3", "1-1,3-3");
  EXPECT_THAT(verdicts(), IsEmpty());
  answer("2", "1-3");
  EXPECT_THAT(verdicts(),
              ElementsAre(Verdict{2, Fate::acknowledged}, Verdict{3, Fate::acknowledged}));
}

TEST_F(SourceTest, ReleasesNothingOnAnAcknowledgementOfAnUnsentNumber) {
  send();
  EXPECT_FALSE(source.on_acknowledgement({.ranges = Ranges::parse("1-2").value()}, now));
  EXPECT_THAT(verdicts(), IsEmpty());
}

TEST_F(SourceTest, ProbesAClosedWindowUntilItOpens) {
  send();
  answer("1", "1-1", {.buffer_remaining = 0});
  EXPECT_FALSE(source.can_take());
  EXPECT_EQ(sent_at_deadline(), "ask");
  answer("ask", "1-1", {.buffer_remaining = 8});
  EXPECT_TRUE(source.can_take());
}

TEST_F(SourceTest, KeepsResendingToAPartnerThatAcknowledgesMessagesButIgnoresAckRequested) {
  warm_up();
  send();
  for (int round = 0; round < 4; ++round) {
    answer_bare("2");
    ASSERT_EQ(sent_at_deadline(), "ask");
    answer_bare("ask");
    ASSERT_EQ(sent_at_deadline(), "2");
  }
  answer("2", "1-2");
  EXPECT_THAT(verdicts(), ElementsAre(Verdict{2, Fate::acknowledged}));
  EXPECT_EQ(source.phase(), Source::Phase::open);
}

TEST_F(SourceTest, AfterARestartTriesAResendBeforeItTakesThePartnerForAQuietOne) {
  source = Source({.window = 1}, {.numbered = 7}, now);
  source.restore(7, false, 0);
  EXPECT_EQ(sent(), "7");
  answer_bare("7");
  EXPECT_EQ(sent(), "ask");
  answer_bare("ask");
  EXPECT_EQ(sent(), "7");
}

TEST_F(SourceTest, EndsTheSequenceToHearFromAPartnerThatAcknowledgesOnlyThen) {
  send();
  answer_bare("1");
  EXPECT_EQ(sent_at_deadline(), "1");
  answer_bare("1");
  EXPECT_EQ(sent(), "ask");
  answer_bare("ask");
  EXPECT_EQ(sent(), "close");
  answer("close", "1-1");
  EXPECT_THAT(verdicts(), ElementsAre(Verdict{1, Fate::acknowledged}));
  EXPECT_EQ(sent(), "terminate");
}

TEST_F(SourceTest, TerminatesAfterACloseResponseWithNoAcknowledgement) {
  warm_up();
  source.retire();
  EXPECT_EQ(sent(), "close");
  source.on_confirmed(Source::Step::Kind::close, false, now);
  answer_bare("close");
  EXPECT_EQ(sent(), "terminate");
  answer_bare("terminate");
  EXPECT_TRUE(source.is_finished());
}

TEST_F(SourceTest, InRm10TerminatesAfterABareAnswerToItsLastMessage) {
  use(Version::v1_0);
  warm_up();
  source.retire();
  EXPECT_EQ(sent(), "last");
  answer_bare("last");
  EXPECT_EQ(sent(), "terminate");
}

TEST_F(SourceTest, DoubtsOnlyWhatMayHaveReachedAPartnerThatLostTheSequence) {
  warm_up();
  send(2);
  fail("2", Failure::broken);
  fail("3", Failure::not_received);
  source.on_lost();
  EXPECT_EQ(sent(), "");
  EXPECT_THAT(verdicts(), ElementsAre(Verdict{2, Fate::in_doubt}, Verdict{3, Fate::not_received}));
}

TEST_F(SourceTest, LearnsFromAFinalAcknowledgementWhatNeverArrived) {
  warm_up();
  send();
  fail("2", Failure::broken);
  source.abandon();
  EXPECT_EQ(sent(), "close");
  answer("close", "1-1", {.final = true});
  EXPECT_EQ(sent(), "terminate");
  EXPECT_THAT(verdicts(), ElementsAre(Verdict{2, Fate::not_received}));
}

TEST_F(SourceTest, RepeatsARequestWhoseResponseWasLostAndReportsThatNoReplyCame) {
  send(1, true);
  fail("1", Failure::broken);
  EXPECT_EQ(sent_at_deadline(), "1");
  answer("1", "1-1");
  EXPECT_THAT(verdicts(), ElementsAre(Verdict{1, Fate::acknowledged_after_loss}));
}

TEST_F(SourceTest, SoonGivesUpOnARequestThatNothingBringsAWordAbout) {
  send(1, true);
  fail("1", Failure::broken);
  while (!source.is_finished() && now - start < 2min) {
    std::istringstream names(sent_at_deadline());
    for (std::string name; names >> name;) answer_bare(name);
    if (source.phase() == Source::Phase::ended) sent();
  }
  EXPECT_THAT(verdicts(), ElementsAre(Verdict{1, Fate::in_doubt}));
}

TEST_F(SourceTest, KeepsAnIdleSequenceAliveAndThenEndsIt) {
  warm_up();
  for (int round = 0; round < 2; ++round) {
    ASSERT_EQ(sent_at_deadline(), "ask");
    answer_bare("ask");
  }
  EXPECT_EQ(sent_at_deadline(), "close");
  EXPECT_EQ(now - start, 240s);
}

TEST_F(SourceTest, CutOffLeavesInDoubtOnlyWhatMayHaveArrived) {
  warm_up();
  ASSERT_EQ(send(2), "2 3");
  fail("3", Failure::not_received);
  source.cut_off();
  EXPECT_THAT(verdicts(), ElementsAre(Verdict{2, Fate::in_doubt}, Verdict{3, Fate::not_received}));
  EXPECT_TRUE(source.is_finished());
  EXPECT_EQ(sent(), "");
}

TEST_F(SourceTest, KnowsAfterARestartWhatWasAcknowledgedBelowItsFirstHole) {
  source = Source({}, {.phase = Source::Phase::draining, .numbered = 9, .first_hole = 7}, now);
  source.restore(4, true, 0);
  EXPECT_EQ(source.ever_acknowledged().to_string(), "1-3,5-6");
}

}  // namespace
}  // namespace rmproxy::rm
