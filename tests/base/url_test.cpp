#include "base/url.h"

#include <gmock/gmock.h>

namespace rmproxy {
namespace {

using testing::HasSubstr;
using testing::Not;

Url url(std::string_view text) { return *Url::parse(text); }
std::string problem_of(std::string_view text) { return Url::parse(text).error().message; }

TEST(Url, SplitsIntoWhatARequestNeeds) {
  const Url parsed = url("HTTPS://Orders.Example:8443/a/B?x=1%262#part");
  EXPECT_TRUE(parsed.tls);
  EXPECT_EQ(parsed.host, "orders.example");
  EXPECT_EQ(parsed.port, 8443);
  EXPECT_EQ(parsed.authority, "orders.example:8443");
  EXPECT_EQ(parsed.target, "/a/B?x=1%262");
  EXPECT_EQ(parsed.path(), "/a/B");
}

TEST(Url, FillsInTheDefaultPortAndPath) {
  EXPECT_EQ(url("http://a").port, 80);
  EXPECT_EQ(url("https://a:").port, 443);
  EXPECT_EQ(url("https://a:443").authority, "a");
  EXPECT_EQ(url("http://a").target, "/");
  EXPECT_EQ(url("http://a?wsdl").target, "/?wsdl");
}

TEST(Url, KeepsTheBracketsOfAnIpv6AddressOnlyInTheAuthority) {
  EXPECT_EQ(url("http://[::1]:81/").host, "::1");
  EXPECT_EQ(url("http://[::1]:81/").authority, "[::1]:81");
}

TEST(Url, AHostNameMayBeginLikeAnAddress) {
  EXPECT_EQ(url("http://192.0.2.1.example:81/a").authority, "192.0.2.1.example:81");
  EXPECT_EQ(url("http://192.0.2.1.example:81/a").target, "/a");
  EXPECT_EQ(url("http://192.0.2.1/a").host, "192.0.2.1");
}

TEST(Url, RefusesStrayTextAfterTheHostOrPort) {
  EXPECT_FALSE(Url::parse("http://a:80x/"));
  EXPECT_FALSE(Url::parse("http://[::1]x/"));
  EXPECT_FALSE(Url::parse("http:a//1"));
}

TEST(Url, ResolvesDotSegmentsAndLeavesTheRestOfThePathAlone) {
  EXPECT_EQ(url("http://a/b/./c/../d").target, "/b/d");
  EXPECT_EQ(url("http://a/b/%2e%2E/c").target, "/c");
  EXPECT_EQ(url("http://a/../../b").target, "/b");
  EXPECT_EQ(url("http://a/b/c/..").target, "/b/");
  EXPECT_EQ(url("http://a/b/").target, "/b/");
  EXPECT_EQ(url("http://a//b//c").target, "//b//c");
  EXPECT_EQ(url("http://a/b%2Fc%20d;e").target, "/b%2Fc%20d;e");
}

TEST(Url, NamesWhatIsWrong) {
  EXPECT_THAT(problem_of("ftp://a/"), HasSubstr("http:// or https://"));
  EXPECT_THAT(problem_of("localhost:80/a"), HasSubstr("http:// or https://"));
  EXPECT_THAT(problem_of("http:///a"), HasSubstr("host"));
  EXPECT_THAT(problem_of("http://a%0d%0ab/"), HasSubstr("host"));
  EXPECT_THAT(problem_of("http://a:65616/"), HasSubstr("port"));
  EXPECT_THAT(problem_of("http://a:0/"), HasSubstr("port"));
  EXPECT_THAT(problem_of("http://a/b c"), HasSubstr("percent-encoded"));
  EXPECT_THAT(problem_of("http://a/b\r\nX: y"), HasSubstr("not a URL"));
  EXPECT_THAT(problem_of(""), HasSubstr("not a URL"));
}

TEST(Url, RefusesAPasswordWithoutRepeatingIt) {
  EXPECT_THAT(problem_of("http://me:secret@a/"), HasSubstr("password"));
  EXPECT_THAT(problem_of("http://me:secret@a/"), Not(HasSubstr("secret")));
  EXPECT_THAT(problem_of("http://me:secret word@a/"), Not(HasSubstr("secret")));
}

TEST(Url, KnowsLoopbackHosts) {
  for (const std::string host :
       {"localhost", "127.0.0.1", "127.9.9.9", "[::1]", "[0:0::1]", "[::ffff:127.0.0.1]"}) {
    EXPECT_TRUE(url("http://" + host).is_loopback()) << host;
  }
  for (const std::string host : {"127.0.0.1.example", "localhost.example", "192.0.2.1", "[::]",
                                 "[2001:db8::1]", "[::ffff:192.0.2.1]"}) {
    EXPECT_FALSE(url("http://" + host).is_loopback()) << host;
  }
}

TEST(Url, CoversWhatLiesAtOrBelowItsPath) {
  for (const char* inside : {"http://a/cb", "http://A:80/cb/", "http://a/cb/x..y?z=/../"}) {
    EXPECT_TRUE(url("http://a/cb").covers(url(inside))) << inside;
  }
  for (const char* outside :
       {"https://a/cb", "http://a:81/cb", "http://a.b/cb", "http://a/cbx", "http://a/cb/../x",
        "http://a/cb/..%2Fx", "http://a/cb/%2e%2e%5cx", "http://a/cb/..;/x"}) {
    EXPECT_FALSE(url("http://a/cb").covers(url(outside))) << outside;
  }
  EXPECT_TRUE(url("http://a").covers(url("http://a/anything")));
}

}  // namespace
}  // namespace rmproxy
