// Both ends of a round trip would share a mistake here, so the expected texts are written out.

#include "proxy/wss/canonical.h"

#include "tests/proxy/wss/fixture.h"

namespace rmproxy::wss {
namespace {

void expect_canonical(const std::string& entry, const std::string& expected) {
  for (const soap::Scan kind : {soap::Scan::for_security, soap::Scan::for_signatures}) {
    const soap::Envelope envelope = scanned(Bytes(envelope_with(entry)), {}, kind);
    EXPECT_EQ(Canonical(envelope, true).text(envelope.body().first_child(), {}), expected);
  }
}

TEST(Canonical, KeepsAllButComments) {
  expect_canonical(
      "<a:x z='&#10;&amp;' b=\"1\t2\">é&#13;\r\n<![CDATA[<]]><!-- c --><?p q?> <y/></a:x>",
      fmt::format(R"(<a:x xmlns:a="{}" b="1 2" z="&#xA;&amp;">)"
                  "é&#xD;\n&lt;<?p q?> <y></y></a:x>",
                  soap::ns::wsa2005));
}

TEST(Canonical, DoesNotJudgeAnXmlId) {
  const std::string entry = R"(<x xml:id="1 2"><y xml:id="same"></y><y xml:id="same"></y></x>)";
  expect_canonical(entry, entry);
}

TEST(Canonical, LosesNothingWhereTheParsersBufferEnds) {
  std::string entry = "<x>";
  for (std::size_t size = 0; size < 400; ++size) {
    entry += fmt::format(R"(<y n="{0}">{0}é&amp;</y>{1})", std::string(size, 'v'),
                         std::string(size % 70, ' '));
  }
  entry += std::string(20'000, 't') + "</x>";
  expect_canonical(entry, entry);
}

}  // namespace
}  // namespace rmproxy::wss
