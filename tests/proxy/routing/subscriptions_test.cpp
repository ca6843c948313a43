#include "proxy/routing/subscriptions.h"

#include <rapidcheck.h>

#include "tests/proxy/routing/fixture.h"

namespace rmproxy::routing {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

const IsOpen none_open = [](const std::string&, const std::string&) { return false; };

Subscription where(const std::string& subscriber, const std::string& filter) {
  return {subscriber, type("Submit"), value_of(Filter::compile(filter))};
}

Subscription following(const std::string& subscriber, const std::string& property) {
  return {.subscriber = subscriber,
          .type = type("Submit"),
          .step = Step::follow,
          .set = std::make_shared<CorrelationSet>(std::vector{property})};
}

Publication submit_with(std::vector<Reading::Property> properties) {
  return {std::make_shared<Reading>(Reading{type("Submit"), std::move(properties)})};
}

std::vector<std::string> names_in(const std::vector<Match>& matches) {
  std::vector<std::string> names;
  names.reserve(matches.size());
  for (const Match& match : matches) names.push_back(match.subscription->subscriber);
  return names;
}

bool passes(const std::string& filter, const Publication& publication) {
  return Subscriptions({where("s", filter)}).decide(publication, none_open).matches.size() == 1;
}

TEST(Filter, ComparesWithANumberAsANumberAndWithTextAsText) {
  const Publication order = submit_with({{"id", std::string("07.0")}});
  EXPECT_TRUE(passes("$id = 7", order));
  EXPECT_TRUE(passes("'07.0' = $id", order));
  EXPECT_FALSE(passes("$id = '7'", order));
  EXPECT_TRUE(passes("$id*2 >= 14 and $id div 7 = 1", order));
}

TEST(Filter, TakesEveryComparisonWithAMissingPropertyAsFalse) {
  const Publication order = submit_with({{"id", Error{"selects nothing"}}});
  for (const char* filter : {"$id", "$id = ''", "$id != 7", "$id < 7"}) {
    EXPECT_FALSE(passes(filter, order)) << filter;
  }
  EXPECT_TRUE(passes("not($id)", order));
}

TEST(Filter, CannotLookIntoTheMessage) {
  for (const char* filter : {"id = 7", "$id = x", "@id", "/", ". = 1", "*", "text()", "o:id"}) {
    const Result<Filter> compiled = Filter::compile(filter);
    ASSERT_FALSE(compiled) << filter;
    EXPECT_THAT(compiled.error().message, HasSubstr("$name"));
  }
}

TEST(Filter, DemandsOnlyTheEqualitiesThatAlwaysHold) {
  const auto count = [](const char* text) { return Filter::compile(text)->equalities().size(); };
  EXPECT_EQ(count("$a='x or y' and ($b = 1 or $b = 2) and 3 = $c"), 2);
  for (const char* filter : {"$a = 1 or $b = 2", "$a != 1", "$a >= 1", "not($a = 1)", "$a = 1 + 1",
                             "$a = 1 = false()", "$a = $b"}) {
    EXPECT_EQ(count(filter), 0) << filter;
  }
}

std::string any_of(std::initializer_list<const char*> choices) {
  return *rc::gen::elementOf(std::vector(choices));
}

std::string any_filter(int depth) {
  if (depth == 0 || *rc::gen::inRange(0, 3) == 0) {
    const std::string name = any_of({"$a", "$b"});
    const std::string relation = any_of({"=", "=", " = ", "!=", "<=", ">"});
    const std::string value = any_of({"0", "1", "1.0", ".5", "'1'", "\"x\"", "'and'", "1e0", "-1"});
    return *rc::gen::arbitrary<bool>() ? name + relation + value : value + relation + name;
  }
  const std::string both =
      any_filter(depth - 1) + any_of({" and ", " and ", " or "}) + any_filter(depth - 1);
  const std::string opening = any_of({"", "", "(", "not("});
  return opening.empty() ? both : opening + both + ')';
}

TEST(Subscriptions, FindThroughTheirIndexWhatTryingEachWould) {
  EXPECT_TRUE(rc::check([] {
    std::vector<Subscription> all(8);
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = where(std::to_string(i), any_filter(2));
    const auto any_value = [] { return any_of({"0", "-0", "1", "01", "0.50", "x", "and", "-1"}); };
    const Publication order = submit_with({{"a", any_value()}, {any_of({"b", "c"}), any_value()}});
    std::vector<std::string> expected;
    for (const Subscription& each : all) {
      if (*each.filter->passes(order)) expected.push_back(each.subscriber);
    }
    RC_ASSERT(names_in(Subscriptions(all).decide(order, none_open).matches) == expected);
  }));
}

TEST(Subscriptions, LetAFollowerWaitOnceForEachSetThatNobodyHolds) {
  const Subscriptions subscriptions({following("north", "id"), following("south", "id"),
                                     following("sales", "customer"), where("audit", "true()")});
  const Publication order = submit_with({{"id", std::string("1")}, {"customer", std::string("c")}});
  EXPECT_THAT(names_in(subscriptions.decide(order, none_open).awaited),
              ElementsAre("north", "sales"));

  Decision decision = subscriptions.decide(
      order,
      [](const std::string& subscriber, const std::string&) { return subscriber == "south"; });
  EXPECT_THAT(names_in(decision.matches), ElementsAre("south", "audit"));
  EXPECT_THAT(names_in(decision.awaited), ElementsAre("sales"));
  decision.keep_followers_of(R"(id="1")");
  EXPECT_THAT(names_in(decision.matches), ElementsAre("south"));
  EXPECT_THAT(decision.awaited, IsEmpty());
}

TEST(Subscriptions, ExplainTheNearestMissesFirstAndCountTheRest) {
  std::vector<Subscription> all(30, {"other", type("Close")});
  all.push_back(where("billing", "$id > 9"));
  const std::string why =
      Subscriptions(all).why_unmatched(submit_with({{"id", std::string("1")}}), none_open);
  EXPECT_THAT(why, HasSubstr(R"(id="1"; billing: its filter $id > 9 is false; other: wants)"));
  EXPECT_THAT(why, HasSubstr("11 more"));
}

}  // namespace
}  // namespace rmproxy::routing
