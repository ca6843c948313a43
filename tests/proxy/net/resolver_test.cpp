#include "proxy/net/resolver.h"

#include <gtest/gtest.h>

namespace rmproxy::net::test {
namespace {

using AfterFailure = Host::AfterFailure;

// Whether the answer came at once. If not, it waits for it.
bool answers_at_once(Host& host, AfterFailure choice, bool expects_failure) {
  Loop loop;
  bool answered = false;
  host.find(choice, reactors_of(loop).front(), [&](const Host::Answer& answer) {
    EXPECT_EQ(answer.failure.has_value(), expects_failure);
    EXPECT_EQ(answer.last_found.empty(), expects_failure);
    answered = true;
    loop.stop();
  });
  if (answered) return true;
  loop.run();
  return false;
}

TEST(Host, KeepsItsAddresses) {
  const auto host = std::make_shared<Host>("localhost", 80);
  EXPECT_FALSE(answers_at_once(*host, AfterFailure::answer_at_once, false));
  EXPECT_TRUE(answers_at_once(*host, AfterFailure::answer_at_once, false));
  EXPECT_TRUE(answers_at_once(*host, AfterFailure::await_next_look_up, false));
}

TEST(Host, AfterAFailureLooksAgainOnlyForThoseWhoWillWait) {
  const auto host = std::make_shared<Host>("", 80);  // Fails without asking a name server.
  EXPECT_FALSE(answers_at_once(*host, AfterFailure::answer_at_once, true));
  EXPECT_TRUE(answers_at_once(*host, AfterFailure::answer_at_once, true));
  EXPECT_FALSE(answers_at_once(*host, AfterFailure::await_next_look_up, true));
}

}  // namespace
}  // namespace rmproxy::net::test
