// Normalisation: against a model of what an expression accepts, and within its bounds.
#include "policy/normal_form.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <set>

#include "tests/policy/samples.h"

namespace rmproxy::policy {
namespace {

using namespace samples;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

// Each alternative as its assertions' names, a nested one after a dot for each level.
std::vector<std::string> normalised(const std::string& text) {
  Documents documents("p", {[&](const std::string&) { return text; }});
  if (!documents.open_all()) throw std::runtime_error("unreadable: " + text);
  std::vector<std::string> alternatives;
  for (const Alternative& alternative : Normaliser(documents).normalise(documents.roots()[0])) {
    std::string& names = alternatives.emplace_back();
    for (const auto& [element, depth] : alternative) {
      names += std::string(depth, '.') + std::string(xml::name_of(element));
    }
  }
  return alternatives;
}

// A random expression over the assertions a to h, each used once at most, and the sets of them
// that satisfy it, found by trying all 256.
struct Expression {
  std::string markup;
  unsigned mentioned = 0;
  std::set<unsigned> satisfying;
};

Expression random_expression(unsigned& next, int depth) {
  const int kind = *rc::gen::resize(100, rc::gen::inRange(depth == 0 ? 2 : 0, 5));
  if (kind >= 2 && next < 8) {
    const unsigned bit = 1U << next;
    const std::string name(1, static_cast<char>('a' + next++));
    if (kind == 2) return {"<x:" + name + " wsp:Optional='true'/>", bit, {0, bit}};
    return {"<x:" + name + "/>", bit, {bit}};
  }
  const bool all = kind != 0;
  Expression whole;
  std::vector<Expression> parts(depth == 0 ? 0 : *rc::gen::resize(100, rc::gen::inRange(0, 4)));
  for (Expression& part : parts) {
    part = random_expression(next, depth - 1);
    whole.markup += part.markup;
    whole.mentioned |= part.mentioned;
  }
  for (unsigned set = 0; set < 256; ++set) {
    const auto by_share = [&](const auto& part) {
      return part.satisfying.contains(set & part.mentioned);
    };
    const auto by_whole = [&](const auto& part) { return part.satisfying.contains(set); };
    if ((set & ~whole.mentioned) == 0 &&
        (all ? std::ranges::all_of(parts, by_share) : std::ranges::any_of(parts, by_whole))) {
      whole.satisfying.insert(set);
    }
  }
  const std::string tag = all ? "wsp:All>" : "wsp:ExactlyOne>";
  whole.markup = "<" + tag + whole.markup + "</" + tag;
  return whole;
}

TEST(NormalForm, ListsExactlyTheSetsThatSatisfyAnExpression) {
  EXPECT_TRUE(rc::check([] {
    unsigned next = 0;
    const Expression expression = random_expression(next, 3);
    const std::string by_reference = policy_file(
        "<wsp:PolicyReference URI='#e'/><wsp:ExactlyOne><wsp:All/><wsp:All><wsp:ExactlyOne/>"
        "<wsp:Policy wsu:Id='e'>" +
        expression.markup + "</wsp:Policy></wsp:All></wsp:ExactlyOne>");
    for (const std::string& text : {policy_file(expression.markup), by_reference}) {
      std::set<unsigned> listed;
      for (const std::string& names : normalised(text)) {
        unsigned set = 0;
        for (const char name : names) set |= 1U << (name - 'a');
        listed.insert(set);
      }
      RC_ASSERT(listed == expression.satisfying);
    }
  }));
}

TEST(NormalForm, CopiesAnAssertionForEachAlternativeOfItsNestedPolicy) {
  EXPECT_THAT(
      normalised(policy_file("<x:a>" + in_policy("<x:b wsp:Optional='1'/>") + "</x:a><x:c/>")),
      ElementsAre("a.bc", "ac"));
}

TEST(NormalForm, DoesNotTakeIgnorableForOptional) {
  EXPECT_THAT(normalised(policy_file("<x:a wsp:Ignorable='true'/>")), ElementsAre("a"));
}

TEST(NormalForm, ReportsACycleAndAnUnresolvedReference) {
  const Port port =
      port_of(Shop{.top = "<wsp:Policy wsu:Id='a'><wsp:PolicyReference URI='#a'/></wsp:Policy>",
                   .binding = "<wsp:PolicyReference URI='#a'/>",
                   .port = "<wsp:PolicyReference URI='#gone'/>"}
                  .wsdl());
  EXPECT_THAT(port.errors, Contains(HasSubstr("refers to itself")));
  EXPECT_THAT(port.errors, Contains(HasSubstr("\"#gone\" was not found")));
}

TEST(NormalForm, BoundsTheCrossProduct) {
  std::string optionals;
  for (int i = 0; i < 12; ++i) optionals += "<x:a wsp:Optional='true'/>";
  EXPECT_EQ(port_of(policy_file(optionals)).alternatives.size(), Normaliser::max_alternatives);
  EXPECT_THAT(port_of(policy_file(optionals + optionals + optionals)).errors,
              ElementsAre(HasSubstr("4096 alternatives")));
}

TEST(NormalForm, BoundsReferencesThatDoubleAtEachStep) {
  Shop shop{.top = "<wsp:Policy wsu:Id='p0'><x:a/></wsp:Policy>",
            .binding = "<wsp:PolicyReference URI='#p60'/>"};
  for (int i = 1; i <= 60; ++i) {
    const std::string below = "<wsp:PolicyReference URI='#p" + std::to_string(i - 1) + "'/>";
    shop.top +=
        "<wsp:Policy wsu:Id='p" + std::to_string(i) + "'>" + below + below + "</wsp:Policy>";
  }
  const Result<Description> description = try_read(shop.wsdl());
  ASSERT_FALSE(description);
  EXPECT_THAT(description.error().message, HasSubstr("beyond the limit"));
}

}  // namespace
}  // namespace rmproxy::policy
