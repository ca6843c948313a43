#include "proxy/net/budget.h"

#include <filesystem>
#include <limits>

#include "tests/proxy/net/support.h"

namespace rmproxy::net::test {
namespace {

constexpr std::size_t budget_for_tests = 1 << 20;
const std::string large = patterned(300'000);
const std::string with_length = "HTTP/1.1 200 OK\r\nContent-Length: 300000\r\n\r\n" + large;
const std::string chunked =
    "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n493e0\r\n" + large + "\r\n0\r\n\r\n";

// The budget is spent, by an answer that has the right of way and does not end.
struct Jam {
  explicit Jam(std::uint64_t disk_reserve)
      : budget(std::make_shared<Budget>(
            budget_for_tests,
            Overflow::Place{std::filesystem::temp_directory_path(), disk_reserve})),
        hog(budget, Budget::Use::answer, [] {}),
        rig(2, {.max_body_size = 1 << 20, .budget = budget, .overflow_after = 50ms}) {
    hog.hold(budget_for_tests);
    hog.allowance();
  }

  std::future<http::Exchanged> answer_with(const std::string& response,
                                           Duration timeout = patience) {
    http::Request request = post(target.url());
    request.timeout = timeout;
    auto outcome = rig.send(request);
    Wire wire = target.accept();
    wire.read_message();
    sender = std::jthread([wire = std::move(wire), response] { wire.send(response); });
    return outcome;
  }

  std::jthread sender;
  std::shared_ptr<Budget> budget;
  Budget::Share hog;
  Listener target;
  Rig rig;
};

constexpr std::uint64_t no_disk = std::numeric_limits<std::uint64_t>::max() / 2;

TEST(SpentBudget, LetsASmallAnswerPass) {
  Jam jam(no_disk);
  EXPECT_EQ(body_of(jam.answer_with("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok").get()), "ok");
}

TEST(SpentBudget, KeepsALargeAnswerWaitingPastItsTimeoutAndThenTakesIt) {
  Jam jam(no_disk);
  auto outcome = jam.answer_with(chunked, 1s);
  EXPECT_EQ(outcome.wait_for(1200ms), std::future_status::timeout);
  jam.hog.release();
  EXPECT_TRUE(body_of(outcome.get()) == large);
}

TEST(SpentBudget, SendsAnAnswerThatHasWaitedLongIntoAFile) {
  for (const std::string& response : {with_length, chunked}) {
    Jam jam(0);
    EXPECT_TRUE(body_of(jam.answer_with(response).get()) == large);
  }
}

TEST(SpentBudget, StillTimesOutATargetThatStalls) {
  Jam jam(0);
  http::Request request = post(jam.target.url());
  request.timeout = 300ms;
  auto outcome = jam.rig.send(request);
  const Wire wire = jam.target.accept();
  wire.send(with_length.substr(0, 200'000));
  EXPECT_THAT(outcome.get(), FailsAs(FailureKind::timed_out, "timed out"));
}

TEST(Budget, CountsKeptBytesUntilTheyGoAndPutsWhatDoesNotFitInAFile) {
  const auto budget = std::make_shared<Budget>(
      large.size(), Overflow::Place{std::filesystem::temp_directory_path()});
  Chunks first = budget->keep({Bytes(large)}, large.size());
  EXPECT_TRUE(budget->is_spent());
  const Chunks second = budget->keep({Bytes(large), Bytes("end")}, large.size());
  first.clear();
  EXPECT_FALSE(budget->is_spent());
  EXPECT_TRUE(join(second) == large + "end");
}

}  // namespace
}  // namespace rmproxy::net::test
