#include "proxy/channel/interpretation.h"
#include "proxy/core/runtime/passed_headers.h"
#include "tests/proxy/channel/fixture.h"

namespace rmproxy::channel {
namespace {

core::Arrival interpreted(const std::string& envelope, http::Headers headers,
                          core::Side side = core::Side::caller) {
  core::Arrival arrival{.side = side, .decoded = decoded_from(envelope)};
  interpret(arrival, orders_endpoint(), std::move(headers));
  return arrival;
}

const std::string addressing = "<a:Action>urn:submit</a:Action><a:MessageID>urn:m</a:MessageID>";

TEST(Interpretation, PassesOnAllHeadersButThoseOfThisHopAndACallersClaimToAName) {
  const core::Arrival arrival = interpreted(envelope_of("<o/>"), {xml_type,
                                                                  {"X-Tenant", "7"},
                                                                  {"rmproxy-caller", "name:ann"},
                                                                  {"Rmproxy_Caller", "name:ann"},
                                                                  {"Prefer", "Respond-Async"}});
  EXPECT_EQ(core::to_headers(arrival.headers), (http::Headers{{"X-Tenant", "7"}}));
  EXPECT_TRUE(arrival.wants_ticket);
}

TEST(Interpretation, KeepsNoHeaderOfTheTargets) {
  EXPECT_EQ(
      interpreted(envelope_of("<o/>"), {basic("target", "secret")}, core::Side::target).headers,
      "");
}

TEST(Interpretation, TheKeyIsTheIdempotencyKeyElseTheMessageId) {
  const std::string envelope = envelope_of("<o/>", addressing);
  EXPECT_EQ(interpreted(envelope, {{"Idempotency-Key", "k"}}).repeat.key, "k");
  EXPECT_EQ(interpreted(envelope, {}).repeat.key, "urn:m");
  EXPECT_EQ(interpreted(envelope_of("<o/>"), {}).repeat.key, "");
}

TEST(Interpretation, ARepeatMayHaveOtherHeadersButNoOtherBodyOrAction) {
  const auto content = [](const std::string& body, const std::string& header) {
    return interpreted(envelope_of(body, header), {{"Idempotency-Key", "k"}}).repeat.content;
  };
  const std::string first = content("<o/>", addressing);
  EXPECT_EQ(content("<o/>", addressing + "<own xmlns='urn:o'/>"), first);
  EXPECT_NE(content("<p/>", addressing), first);
  EXPECT_NE(content("<o/>", "<a:Action>urn:cancel</a:Action>"), first);
}

TEST(Interpretation, ACookieTellsUsersOfOneKeyApartAndAnOrdinaryHeaderDoesNot) {
  const auto credentials = [](const http::Header& header) {
    return interpreted(envelope_of("<o/>", addressing), {header}).repeat.credentials;
  };
  EXPECT_NE(credentials({"Cookie", "s=ann"}), credentials({"Cookie", "s=bob"}));
  EXPECT_EQ(credentials({"X-Attempt", "1"}), credentials({"X-Attempt", "2"}));
}

}  // namespace
}  // namespace rmproxy::channel
