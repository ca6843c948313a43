#include "base/log.h"

#include <gmock/gmock.h>

#include <sstream>
#include <thread>

namespace rmproxy::log {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::EndsWith;
using testing::MatchesRegex;
using testing::SizeIs;

template <typename Work>
std::vector<std::string> lines_of(Format format, Work work, Level level = Level::info) {
  configure(level, format);
  flush();
  testing::internal::CaptureStderr();
  work();
  flush();
  std::istringstream output(testing::internal::GetCapturedStderr());
  std::vector<std::string> lines;
  for (std::string line; std::getline(output, line);) lines.push_back(line);
  return lines;
}

TEST(Log, WritesTimeLevelAndSubject) {
  EXPECT_THAT(lines_of(Format::text,
                       [] {
                         info({"orders", "s", "m"}, "took {}", 3);
                       }),
              ElementsAre(MatchesRegex(
                  R"([-0-9]+T[:.0-9]+Z info +\[orders\] took 3 sequence=s message=m)")));
}

TEST(Log, LeavesOutLinesBelowTheLevel) {
  const auto work = [] {
    info({}, "quiet");
    error({}, "loud");
  };
  EXPECT_THAT(lines_of(Format::text, work, Level::warning), ElementsAre(EndsWith("loud")));
  EXPECT_THAT(lines_of(Format::text, work, Level::off), ElementsAre());
}

TEST(Log, ACallersTextCannotForgeALineOrDriveATerminal) {
  EXPECT_THAT(lines_of(Format::text, [] { info({.message = "\r"}, "{}", "a\nb\x1b[0m\u009b é"); }),
              ElementsAre(EndsWith("a\\nb\\u001b[0m\\u009b é message=\\u000d")));
}

TEST(Log, JsonStaysValidWhateverTheText) {
  EXPECT_THAT(
      lines_of(Format::json, [] { warning({"e"}, "{}", "\"\\\xff\xc3("); }),
      ElementsAre(EndsWith(R"(Z","level":"warning","text":"\"\\\ufffd\ufffd(","endpoint":"e"})")));
}

TEST(Log, CutsAVeryLongText) {
  EXPECT_THAT(lines_of(Format::text, [] { info({}, "{}", std::string(100'000, 'x')); }),
              ElementsAre(AllOf(EndsWith("x..."), SizeIs(testing::Lt(5000)))));
}

TEST(Log, FoldsARepeatedWarningForEachEndpoint) {
  const auto work = [] {
    for (int i = 0; i < 100; ++i) warning({"a"}, "down");
    warning({"b"}, "down");
  };
  EXPECT_THAT(lines_of(Format::text, work),
              ElementsAre(EndsWith("[a] down"), EndsWith("[b] down"),
                          EndsWith("[a] down (and 99 more like it)")));
}

TEST(Log, KeepsTheLinesOfThreadsWhole) {
  const auto work = [] {
    const auto chatter = [] {
      for (int i = 0; i < 200; ++i) info({}, "a whole line");
    };
    const std::jthread other(chatter);
    chatter();
  };
  EXPECT_THAT(lines_of(Format::text, work),
              AllOf(SizeIs(400), Each(MatchesRegex("[^ ]+ info +a whole line"))));
}

}  // namespace
}  // namespace rmproxy::log
