#include "proxy/channel/classification.h"

#include <gtest/gtest.h>

#include "proxy/core/runtime/outgoing.h"

namespace rmproxy::core {
namespace {

using enum Judgement::Kind;
using Check = Judgement::Check;
using namespace std::chrono_literals;

Answer answer(int status, std::string body = {}, http::Headers headers = {}) {
  return decode(http::ReceivedResponse{status, std::move(headers), Bytes(std::move(body))}, {});
}

Answer answer(const http::Response& response) {
  return answer(response.status, join(response.body), response.headers);
}

Answer fault(int status, soap::FaultCode code, std::string reason = "no") {
  return answer(to_response(
      fault_message({}, {.code = code, .reason = std::move(reason), .http_status = status}, {})));
}

std::pair<Judgement::Kind, Check> verdict_on(const Answer& given) {
  const Judgement judgement = judge(given);
  return {judgement.kind, judgement.check};
}

TEST(Judgement, SuccessIsNothingAWordOrAnEnvelope) {
  for (const char* body :
       {"", "\r\n", "OK", "ok\n", "\xEF\xBB\xBFOK", "\"Accepted\"", "Success."}) {
    EXPECT_EQ(judge(answer(200, body, {{"Content-Type", "text/html"}})).kind, taken) << body;
  }
  EXPECT_EQ(judge(answer(to_response({.payload = soap::make_payload({}, "<a/>")}))).kind, taken);
}

TEST(Judgement, AWebPageHasNotRunTheMessage) {
  for (const char* body : {"<!DOCTYPE html><p>Log in", "\n<HTML>"}) {
    EXPECT_EQ(verdict_on(answer(200, body)), std::pair(not_taken, Check::none)) << body;
  }
  EXPECT_EQ(judge(answer(200, "<h1>Closed</h1>", {{"Content-Type", "text/html"}})).kind, not_taken);
}

TEST(Judgement, AnyOtherBodyIsDoubtUnlessEvery2xxIsASuccess) {
  for (const char* body :
       {"ERROR", "not ok", "<receipt><title>Thanks</title><h1/></receipt>", R"({"error":1})",
        "<s:Envelope xmlns:s='x'><s:Bo", "<html><b>Warning</b></html><s:Envelope/>"}) {
    EXPECT_EQ(judge(answer(200, body)).kind, in_doubt) << body;
    EXPECT_EQ(judge(answer(200, body), Success::any_2xx).kind, taken) << body;
  }
}

TEST(Judgement, AStatusThatNobodyDefinedIsNeverASuccessOrARepeat) {
  for (const int status : {303, 499, 500, 504, 507, 524, 599, 600}) {
    EXPECT_EQ(verdict_on(answer(status)), std::pair(in_doubt, Check::none)) << status;
  }
}

TEST(Judgement, A503IsDoubtOnlyWhereAGatewayMadeItUp) {
  EXPECT_EQ(verdict_on(answer(503)), std::pair(not_taken, Check::probe));
  EXPECT_EQ(verdict_on(answer(503, "", {{"Server", "istio-envoy"}})),
            std::pair(in_doubt, Check::probe));
  EXPECT_EQ(
      judge(answer(503, "", {{"Server", "envoy"}, {"x-envoy-upstream-service-time", "3"}})).kind,
      not_taken);
}

TEST(Judgement, ASenderFaultRefusesTheMessageUnderAnyStatusThatIsNotAboutTheWay) {
  for (const int status : {200, 400, 409, 422, 500, 501}) {
    EXPECT_EQ(verdict_on(fault(status, soap::FaultCode::sender)),
              std::pair(bad_message, Check::none));
  }
  EXPECT_EQ(judge(fault(429, soap::FaultCode::sender)).kind, not_taken);
  EXPECT_EQ(judge(fault(504, soap::FaultCode::receiver)).kind, in_doubt);
}

TEST(Judgement, OurOwnFaultsAreKnownByTheirDetailAndNotTheirText) {
  for (const soap::Version version : {soap::Version::v1_1, soap::Version::v1_2}) {
    const Answer unknown = answer(outcome_unknown("anything", version));
    EXPECT_EQ(judge(unknown).kind, in_doubt);
    const std::string& text = unknown.decoded->message.fault->reason;
    EXPECT_EQ(judge(fault(503, soap::FaultCode::receiver, text)).kind, not_taken);
  }
}

TEST(RetryAfter, IsSecondsOrADateByTheSendersClockAndAtMostAnHour) {
  const auto wait = [](http::Headers headers) {
    return retry_after(answer(429, "", std::move(headers)), Instant(784111777s));
  };
  EXPECT_EQ(wait({{"Retry-After", "30"}}), 30s);
  EXPECT_EQ(wait({{"Retry-After", "999999"}}), 1h);
  EXPECT_EQ(wait({{"Retry-After", "Sun, 06 Nov 1994 08:49:47 GMT"}}), 10s);
  EXPECT_EQ(wait({{"Retry-After", "Sun, 06 Nov 1994 09:00:05 GMT"},
                  {"Date", "Sun, 06 Nov 1994 09:00:00 GMT"}}),
            5s);
  EXPECT_EQ(wait({{"Retry-After", "soon"}}), std::nullopt);
}

}  // namespace
}  // namespace rmproxy::core
