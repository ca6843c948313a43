#include "proxy/channel/rendering.h"
#include "tests/proxy/channel/fixture.h"

namespace rmproxy::channel {
namespace {

TEST(Rendering, AddsTheProxysHeadersAndLeavesTheBytesOfTheBody) {
  const std::string body = "<o  b='1' a=\"2\">&#65;</o>";
  core::Outgoing outgoing = stored(body);
  outgoing.message_id = "urn:m";
  outgoing.content.sequence = {"urn:s", 7};
  const http::Request request = to_request(outgoing, "urn:service");
  EXPECT_TRUE(has(join(request.body), body));
  const core::Decoded read = read_back(request);
  EXPECT_EQ(read.message.addressing.to, "urn:service");
  EXPECT_EQ(read.message.addressing.message_id, "urn:m");
  EXPECT_EQ(read.content.sequence.value().number, 7U);
}

TEST(Rendering, ConvertsToTheDialectsSoapAndCountsOnlyThatAsEffort) {
  core::Outgoing outgoing = stored("<o/>");
  EXPECT_EQ(effort_to_convert(outgoing), 0U);
  outgoing.dialect.soap = soap::Version::v1_2;
  EXPECT_EQ(effort_to_convert(outgoing), outgoing.size());
  EXPECT_EQ(read_back(to_request(outgoing, "urn:service")).message.payload.version,
            soap::Version::v1_2);
}

TEST(Rendering, TheTargetGetsAKeyOfOurOwnUnlessTheCallersIsToBeKept) {
  core::Outgoing outgoing = stored("<o/>", "Idempotency-Key:theirs\n");
  outgoing.message_id = "urn:ours";
  outgoing.marks = core::Outgoing::Marks{};
  EXPECT_EQ(http::find(to_request(outgoing, {}).headers, "Idempotency-Key"), "urn:ours");
  outgoing.marks->keeps_callers_key = true;
  EXPECT_EQ(http::find(to_request(outgoing, {}).headers, "Idempotency-Key"), "theirs");
}

TEST(Rendering, ARepeatIsFlaggedAndCountsThoseOfAProxyBeforeUs) {
  const auto flag = [](const std::string& headers, int redeliveries) {
    core::Outgoing outgoing = stored("<o/>", headers);
    outgoing.marks = {.redeliveries = redeliveries};
    return std::string(http::find(to_request(outgoing, {}).headers, "Rmproxy-Redelivery"));
  };
  EXPECT_EQ(flag("", 0), "");
  EXPECT_EQ(flag("", 1), "1");
  EXPECT_EQ(flag("Rmproxy-Redelivery:2\n", 0), "2");
  EXPECT_EQ(flag("Rmproxy-Redelivery:2\n", 1), "3");
}

TEST(Rendering, AProbeCarriesNothingThatAServiceCouldRun) {
  const http::Request probe = to_request({.kind = core::Outgoing::Kind::probe}, "urn:service");
  EXPECT_EQ(probe.method, "GET");
  EXPECT_TRUE(probe.body.empty());
}

TEST(Rendering, OnlyARefusalSaysNotDelivered) {
  const http::Response refused = refusal(413, "too large", soap::Version::v1_1);
  EXPECT_EQ(refused.status, 413);
  EXPECT_EQ(read_back(refused).message.fault.value().outcome, soap::Outcome::not_delivered);
  const http::Response unknown = outcome_unknown("a sync failed", soap::Version::v1_1);
  EXPECT_EQ(unknown.status, 503);
  EXPECT_EQ(read_back(unknown).message.fault.value().outcome, soap::Outcome::unknown);
}

}  // namespace
}  // namespace rmproxy::channel
