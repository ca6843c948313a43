#include <rapidcheck.h>

#include <thread>

#include "tests/proxy/routing/fixture.h"

namespace rmproxy::routing {
namespace {

Properties with_alias(const std::string& path) {
  Properties properties;
  value_of(properties.add_alias("id", type("Submit"), xpath(path)));
  return properties;
}

std::string found(const std::string& path, const std::string& content,
                  const std::string& content_type = "text/xml") {
  const Result<std::string> values =
      CorrelationSet({"id"}).values_in(read(with_alias(path), content, content_type));
  return values ? *values : values.error().message;
}

std::string refusal(const std::string& text) {
  const Result<XPath> compiled = XPath::compile(text, namespaces);
  return compiled ? "" : compiled.error().message;
}

TEST(Alias, FindsElementsAttributesAndComputedValues) {
  const std::string order =
      envelope("<Submit ref='a&amp;b'><id> 0<![CDATA[7]]>\n</id><n>2</n><n>2</n></Submit>");
  EXPECT_EQ(found("o:id", order), R"(id="07")");
  EXPECT_EQ(found("o:id/text()", order), R"(id="07")");
  EXPECT_EQ(found("@ref", order), R"(id="a&b")");
  EXPECT_EQ(found("number(o:id)", order), R"(id="7")");
  EXPECT_EQ(found("o:n", order), R"(id="2")");
  EXPECT_EQ(found("sum(child::o:n) * 2", order), R"(id="8")");
  EXPECT_EQ(found(".//o:*[. = 7 and (1 or 0)]", order), R"(id="07")");
}

TEST(Alias, ReachesTheHeaderIfThereIsOne) {
  EXPECT_EQ(found("$header/o:Ref", envelope("<Submit/>", "<Ref>x</Ref>")), R"(id="x")");
  EXPECT_THAT(found("$header/o:Ref", envelope("<Submit/>")), HasSubstr("selects nothing"));
}

TEST(Alias, ReadsOtherEncodingsAndPackages) {
  EXPECT_EQ(found("o:id", "<?xml version='1.0' encoding='ISO-8859-1'?>" +
                              envelope("<Submit><id>\xE9</id></Submit>")),
            "id=\"é\"");
  EXPECT_EQ(found("o:id", "\xEF\xBB\xBF" + envelope("<Submit><id>é</id></Submit>")), "id=\"é\"");
  EXPECT_EQ(found("o:id",
                  "--b\r\nContent-Type: text/xml\r\n\r\n" +
                      envelope("<Submit><id>1</id></Submit>") + "\r\n--b\r\n\r\n<\r\n--b--\r\n",
                  "multipart/related; type=\"text/xml\"; boundary=b"),
            R"(id="1")");
}

TEST(Alias, SaysWhyThereIsNoValue) {
  EXPECT_THAT(found("o:id", envelope("<Other/>")), HasSubstr("no alias for " + type("Other")));
  EXPECT_THAT(found("o:id", envelope("")), HasSubstr("an empty Body"));
  EXPECT_THAT(found("o:id", envelope("<Submit><id>" + std::string(1025, 'x') + "</id></Submit>")),
              HasSubstr("longer than 1024 bytes"));
}

TEST(Alias, MayBeUsedOnSeveralThreadsAtOnce) {
  const Properties properties = with_alias("concat(o:id, '!')");
  std::vector<std::jthread> threads;
  for (const std::string id : {"1", "2", "3"}) {
    threads.emplace_back([&properties, id] {
      for (int i = 0; i < 200; ++i) {
        const Reading reading = read(properties, envelope("<Submit><id>" + id + "</id></Submit>"));
        ASSERT_EQ(*reading.find("id")->value, id + '!');
      }
    });
  }
}

TEST(XPath, IsRefusedForMistakesThatEvaluationMightNeverMeet) {
  EXPECT_THAT(refusal("o:a[x:b]"), HasSubstr("prefix"));
  EXPECT_THAT(refusal("false() and lower-case ('A')"), HasSubstr("no function lower-case()"));
  EXPECT_THAT(refusal("o:a[o:f()]"), HasSubstr("no function o:f()"));
  EXPECT_THAT(refusal("contains('a')"), HasSubstr("number of arguments"));
  EXPECT_THAT(refusal("'open"), HasSubstr("quote"));
  EXPECT_EQ(refusal("o:a[. = 'f(x:y)'] | ancestor::node()"), "");
}

TEST(Type, IsWrittenWithAPrefixOrANamespace) {
  EXPECT_EQ(*parse_type("o:Submit", namespaces), type("Submit"));
  EXPECT_EQ(*parse_type("urn:example:orders#Submit", namespaces), type("Submit"));
  EXPECT_EQ(*parse_type("http://a/b##c", namespaces), type_of({"http://a/b#", "c"}));
  EXPECT_EQ(*parse_type("Submit", namespaces), type_of({"", "Submit"}));
  for (const char* text : {"x:Submit", "o:", "o:*", "o:a/o:b", "{urn:a}b"}) {
    EXPECT_FALSE(parse_type(text, namespaces)) << text;
  }
}

TEST(CorrelationSet, GivesEqualLinesOnlyForEqualValues) {
  const auto text = rc::gen::container<std::string>(rc::gen::elementOf(std::string("\"\\ b=n\n")));
  EXPECT_TRUE(rc::check([&] {
    const std::string whole = *text + "\" b=\"" + *text + "\" b=\"" + *text;
    const auto split_at = [&](std::size_t at) {
      return *CorrelationSet({"b", "a"})
                  .values_in(
                      {.properties = {{"a", whole.substr(0, at)}, {"b", whole.substr(at + 5)}}});
    };
    RC_ASSERT(split_at(whole.find("\" b=\"")) != split_at(whole.rfind("\" b=\"")));
  }));
}

}  // namespace
}  // namespace rmproxy::routing
