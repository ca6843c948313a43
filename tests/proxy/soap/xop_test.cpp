// Inlining the parts of an MTOM package.
#include "proxy/soap/xop.h"

#include <gtest/gtest.h>

#include "proxy/soap/package.h"
#include "tests/proxy/soap/fixture.h"

namespace rmproxy::soap {
namespace {

using namespace fixture;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string include(const std::string& href) {
  return "<i:Include xmlns:i='http://www.w3.org/2004/08/xop/include' href='" + href + "'/>";
}

std::string part(const std::string& id, const std::string& content, const std::string& more = "") {
  return "--b\r\nContent-ID: <" + id + ">\r\n" + more + "\r\n" + content + "\r\n";
}

// A package as the proxy would send it, and what inlining makes of that.
struct Inlined {
  Inlined(const std::string& body, const std::string& parts, const std::string& soap = soap12) {
    const Message message = accepted(
        part("root", envelope("", body, soap)) + parts + "--b--\r\n",
        {{"Content-Type",
          "multipart/related; boundary=b; start=\"<root>\"; type=\"application/xop+xml\""}});
    http::Request request;
    fill(request, message.payload, "", "urn:act");
    before = join(request.body);
    inline_parts(request.headers, request.body);
    headers = request.headers;
    after = join(request.body);
  }
  std::string_view type() const { return http::find(headers, "Content-Type"); }

  std::string before;
  std::string after;
  http::Headers headers;
};

TEST(Xop, PutsEachPartInPlaceOfItsInclude) {
  const Inlined message("<x:a><x:b>" + include("cid:one%40x") + "</x:b></x:a><x:c>" +
                            include("cid:two") + "</x:c><x:d>" + include("cid:none") +
                            "</x:d><x:e>" + include("cid:two") + "</x:e>",
                        part("two", "Y W\r\nI=", "Content-Transfer-Encoding: base64\r\n") +
                            part("one@x", std::string("\0\xff\r\n", 4)) + part("none", ""));
  EXPECT_EQ(
      message.after,
      envelope("", "<x:a><x:b>AP8NCg==</x:b></x:a><x:c>YWI=</x:c><x:d></x:d><x:e>YWI=</x:e>"));
  EXPECT_EQ(message.type(), "application/soap+xml; charset=utf-8; action=\"urn:act\"");
  EXPECT_EQ(http::find(message.headers, "MIME-Version"), "");
}

TEST(Xop, UnwrapsAPackageOfOnePart) {
  const Inlined message(order, "", soap11);
  EXPECT_EQ(message.after, envelope("", order, soap11));
  EXPECT_EQ(message.type(), "text/xml; charset=utf-8");
}

TEST(Xop, TakesOnlyXopsOwnElementForAnInclude) {
  const std::string others = "<!--" + include("cid:x") + "--><![CDATA[" + include("cid:x") +
                             "]]><x:Include href='cid:x'/>";
  const std::string with_content = replaced(include("cid:a"), "/>", "><x:note/></i:Include>");
  EXPECT_EQ(Inlined("<x:a>" + others + with_content + "</x:a>", part("a", "abc")).after,
            envelope("", "<x:a>" + others + "YWJj</x:a>"));
}

TEST(Xop, KeepsThePartsThatItDoesNotStandFor) {
  const Inlined message(
      "<x:a>" + include("cid:a") + "</x:a><x:b>" + include("cid:b") + "</x:b><x:ref>cid:b</x:ref>",
      part("a", "abc") + part("b", "bcd") + part("loose", "a picture"), soap11);
  EXPECT_THAT(std::string(message.type()),
              AllOf(HasSubstr("type=\"text/xml\""), Not(HasSubstr("xop"))));
  const auto package = Package::open(message.type(), Bytes(message.after), 1 << 20);
  ASSERT_TRUE(package);
  EXPECT_EQ(xpath(std::string(package->envelope().view()), "//x:a"), "YWJj");
  const std::vector<Package::Part> parts = package->attachments();
  ASSERT_EQ(parts.size(), 2U);
  EXPECT_EQ(parts[0].id, "b");
  EXPECT_EQ(parts[1].content.view(), "a picture");
}

TEST(Xop, LeavesAPackageThatItCannotStandFor) {
  for (const Inlined& message :
       {Inlined(include("cid:lost"), ""), Inlined(include("cid:lost"), part("a", "abc")),
        Inlined(include("cid:a"), part("a", "abc", "Content-Transfer-Encoding: x-odd\r\n")),
        Inlined(repeated(include("cid:a"), 1000), part("a", std::string(100'000, 'x')))}) {
    EXPECT_TRUE(message.after == message.before);
    EXPECT_TRUE(is_mtom(message.type()));
  }
}

TEST(Xop, CopesWithALargePartAndWithManySmallOnes) {
  EXPECT_TRUE(Inlined(include("cid:a"), part("a", repeated("abc", 2'500'000) + "a")).after ==
              envelope("", repeated("YWJj", 2'500'000) + "YQ=="));
  std::string body;
  std::string parts;
  for (int n = 0; n < 50'000; ++n) {
    body += "<x:a>" + include("cid:" + std::to_string(n)) + "</x:a>";
    parts += part(std::to_string(n), "abc");
  }
  EXPECT_TRUE(Inlined(body, parts).after == envelope("", repeated("<x:a>YWJj</x:a>", 50'000)));
}

}  // namespace
}  // namespace rmproxy::soap
