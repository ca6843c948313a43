#include "proxy/channel/classification.h"

#include <gtest/gtest.h>

#include "proxy/channel/rendering.h"

namespace rmproxy::channel {
namespace {

using core::Answer;
using core::Outcome;
using enum Outcome::Kind;
using Check = Outcome::Check;
using namespace std::chrono_literals;

Answer classified(http::Exchanged exchanged, core::Success success = core::Success::soap) {
  return classify(unpack(std::move(exchanged), {}), success, "urn:request", Instant(784111777s));
}

Answer answer(int status, std::string body = {}, http::Headers headers = {}) {
  return classified(http::ReceivedResponse{status, std::move(headers), Bytes(std::move(body))});
}

Answer answer(const http::Response& response) {
  return answer(response.status, join(response.body), response.headers);
}

Answer fault(int status, soap::FaultCode code, std::string reason = "no") {
  return answer(to_response(core::fault_message(
      {}, {.code = code, .reason = std::move(reason), .http_status = status}, {})));
}

std::pair<Outcome::Kind, Check> verdict_on(const Answer& given) {
  return {given.outcome.kind, given.outcome.check};
}

TEST(Classification, SuccessIsNothingAWordOrAnEnvelope) {
  for (const char* body :
       {"", "\r\n", "OK", "ok\n", "\xEF\xBB\xBFOK", "\"Accepted\"", "Success."}) {
    EXPECT_EQ(answer(200, body, {{"Content-Type", "text/html"}}).outcome.kind, taken) << body;
  }
  const std::string envelope =
      "<Envelope xmlns='http://schemas.xmlsoap.org/soap/envelope/'><Body><a/></Body></Envelope>";
  EXPECT_EQ(answer(200, envelope, {{"Content-Type", "text/xml"}}).outcome.kind, taken);
}

TEST(Classification, AWebPageHasNotRunTheMessage) {
  for (const char* body : {"<!DOCTYPE html><p>Log in", "\n<HTML>"}) {
    EXPECT_EQ(verdict_on(answer(200, body)), std::pair(not_taken, Check::none)) << body;
  }
  EXPECT_EQ(answer(200, "<h1>Closed</h1>", {{"Content-Type", "text/html"}}).outcome.kind,
            not_taken);
}

TEST(Classification, AnyOtherBodyIsDoubtUnlessEvery2xxIsASuccess) {
  for (const char* body :
       {"ERROR", "not ok", "<receipt><title>Thanks</title><h1/></receipt>", R"({"error":1})",
        "<s:Envelope xmlns:s='x'><s:Bo", "<html><b>Warning</b></html><s:Envelope/>"}) {
    EXPECT_EQ(answer(200, body).outcome.kind, in_doubt) << body;
    const http::ReceivedResponse response{200, {}, Bytes(body)};
    EXPECT_EQ(classified(response, core::Success::any_2xx).outcome.kind, taken) << body;
  }
}

TEST(Classification, AStatusThatNobodyDefinedIsNeverASuccessOrARepeat) {
  for (const int status : {303, 499, 500, 504, 507, 524, 599, 600}) {
    EXPECT_EQ(verdict_on(answer(status)), std::pair(in_doubt, Check::none)) << status;
  }
}

TEST(Classification, A503IsDoubtOnlyWhereAGatewayMadeItUp) {
  EXPECT_EQ(verdict_on(answer(503)), std::pair(not_taken, Check::probe));
  EXPECT_EQ(verdict_on(answer(503, "", {{"Server", "istio-envoy"}})),
            std::pair(in_doubt, Check::probe));
  EXPECT_EQ(
      answer(503, "", {{"Server", "envoy"}, {"x-envoy-upstream-service-time", "3"}}).outcome.kind,
      not_taken);
}

TEST(Classification, ASenderFaultRefusesTheMessageUnderAnyStatusThatIsNotAboutTheWay) {
  for (const int status : {200, 400, 409, 422, 500, 501}) {
    EXPECT_EQ(verdict_on(fault(status, soap::FaultCode::sender)),
              std::pair(bad_message, Check::none));
  }
  EXPECT_EQ(fault(429, soap::FaultCode::sender).outcome.kind, not_taken);
  EXPECT_EQ(fault(504, soap::FaultCode::receiver).outcome.kind, in_doubt);
}

TEST(Classification, OurOwnFaultsAreKnownByTheirDetailAndNotTheirText) {
  for (const soap::Version version : {soap::Version::v1_1, soap::Version::v1_2}) {
    const Answer unknown = answer(outcome_unknown("anything", version));
    EXPECT_EQ(unknown.outcome.kind, in_doubt);
    const std::string& text = unknown.decoded->message.fault->reason;
    EXPECT_EQ(fault(503, soap::FaultCode::receiver, text).outcome.kind, not_taken);
  }
}

TEST(Classification, AFailureIsDoubtUnlessTheRequestWasNotSent) {
  using Kind = http::Failure::Kind;
  EXPECT_EQ(classified(http::Failure{Kind::not_sent}).outcome.kind, not_taken);
  EXPECT_EQ(classified(http::Failure{Kind::unanswered}).outcome.kind, in_doubt);
  EXPECT_EQ(classified(http::Failure{Kind::timed_out}).outcome.kind, in_doubt);
}

TEST(RetryAfter, IsSecondsOrADateByTheSendersClockAndAtMostAnHour) {
  const auto wait = [](http::Headers headers) {
    return answer(429, "", std::move(headers)).retry_after;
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
}  // namespace rmproxy::channel
