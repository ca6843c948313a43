#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "proxy/security/forwarding.h"
#include "proxy/security/gate.h"
#include "proxy/security/login.h"
#include "proxy/security/nonces.h"
#include "proxy/soap/filling.h"
#include "proxy/soap/namespaces.h"
#include "proxy/soap/renewal.h"

namespace rmproxy::security {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Instant noon = std::chrono::sys_days(2024y / 2 / 29) + 12h;

bool in_range(std::string_view range, std::string_view address) {
  return is_within(std::array{*AddressRange::parse(range)}, address);
}

TEST(AddressRange, HoldsTheAddressesThatShareItsPrefix) {
  EXPECT_TRUE(in_range("10.16.0.0/12", "10.31.255.255"));
  EXPECT_FALSE(in_range("10.16.0.0/12", "10.32.0.0"));
  EXPECT_TRUE(in_range("10.0.0.1", "::ffff:10.0.0.1"));
  EXPECT_TRUE(in_range("fd00::/8", "FD12::1"));
  EXPECT_FALSE(in_range("0.0.0.0/0", "::1"));
  EXPECT_FALSE(in_range("::/0", "unknown"));
}

TEST(AddressRange, RefusesWhatIsNotOne) {
  for (const char* text : {"", "10", "10.0.0", "10.0.0.0/", "10.0.0.0/33", "::/129", "localhost"}) {
    EXPECT_FALSE(AddressRange::parse(text)) << text;
  }
}

http::ReceivedRequest forwarded(std::string peer, http::Headers headers) {
  http::ReceivedRequest request{.headers = std::move(headers),
                                .peer_address = std::move(peer),
                                .client_certificate = "CN=connection"};
  Forwarding{{*AddressRange::parse("10.0.0.0/8")}, "X-Subject"}.apply(request);
  return request;
}

TEST(Forwarding, BelievesTrustedHopsAndNothingBeforeThem) {
  const auto sender = [](const char* chain) {
    return forwarded("10.0.0.1", {{"X-Forwarded-For", "10.9.9.9"}, {"x-forwarded-for", chain}})
        .peer_address;
  };
  EXPECT_EQ(sender("198.51.100.1, 192.0.2.1, 10.0.0.2"), "192.0.2.1");
  EXPECT_EQ(sender("192.0.2.1:4711"), "192.0.2.1");
  EXPECT_EQ(sender("[2001:DB8::1]:4711"), "2001:db8::1");
  EXPECT_EQ(sender("name:alice"), "unknown");
}

TEST(Forwarding, TakesNeitherTheBalancersCertificateNorOneOfTwo) {
  EXPECT_EQ(forwarded("10.0.0.1", {{"X-Subject", "CN=a"}}).client_certificate, "CN=a");
  EXPECT_EQ(forwarded("10.0.0.1", {}).client_certificate, "");
  EXPECT_EQ(forwarded("10.0.0.1", {{"X-Subject", "CN=a"}, {"X-Subject", ""}}).client_certificate,
            "");
}

TEST(Forwarding, DropsAllThatOthersClaim) {
  const http::ReceivedRequest request = forwarded(
      "192.0.2.1", {{"X-Forwarded-Proto", "https"}, {"X-Subject", "CN=a"}, {"Cookie", "c"}});
  EXPECT_FALSE(request.tls);
  EXPECT_EQ(request.client_certificate, "CN=connection");
  EXPECT_THAT(request.headers, ElementsAre(http::Header{"Cookie", "c"}));
}

TEST(DateTime, IsReadInAnyZoneAndPrecision) {
  EXPECT_EQ(parse_date_time("2024-02-29T12:00:00Z"), noon);
  EXPECT_EQ(parse_date_time("2024-02-29T12:00:00"), noon);
  EXPECT_EQ(parse_date_time("2024-02-29T17:30:00.1234567+05:30"), noon + 123ms);
  EXPECT_EQ(parse_date_time("2024-02-29T04:00:00.5-08:00"), noon + 500ms);
  EXPECT_EQ(format_date_time(noon + 7ms), "2024-02-29T12:00:00.007Z");
  for (const char* text :
       {"", "2023-02-29T12:00:00Z", "2024-02-29 12:00:00", "2024-02-29T12:00:00Y"}) {
    EXPECT_EQ(parse_date_time(text), std::nullopt) << text;
  }
}

RC_GTEST_PROP(Basic, IsReadAsItWasWritten, (const std::string& password)) {
  const std::optional<UserAndPassword> read = read_basic(write_basic({"a", password}));
  RC_ASSERT(read->user == "a");
  RC_ASSERT(read->password == password);
}

TEST(Nonces, LetOnlyTheSameMessageComeAgainAndOnlySoOften) {
  Nonces nonces;
  EXPECT_FALSE(nonces.check({"alice", "n", "first", 1, noon}, noon));
  EXPECT_TRUE(nonces.check({"alice", "n", "other", 1, noon}, noon));
  EXPECT_FALSE(nonces.check({"alice", "n", "first", 1, noon}, noon));
  EXPECT_TRUE(nonces.check({"alice", "n", "first", 1, noon}, noon));
}

TEST(Nonces, AreBoundedForEachCallerAndMakeRoomAsTheyAge) {
  Nonces nonces(1);
  EXPECT_FALSE(nonces.check({"alice", "1", "m", 0, noon}, noon));
  EXPECT_EQ(nonces.check({"alice", "2", "m", 0, noon}, noon)->http_status, 503);
  EXPECT_FALSE(nonces.check({"bob", "2", "m", 0, noon}, noon));
  EXPECT_FALSE(nonces.check({"alice", "2", "m", 0, noon + 1min}, noon + 1ms));
}

std::string envelope(const std::string& header) {
  return "<e:Envelope xmlns:e='" + std::string(soap::ns::soap11) + "' xmlns:w='" +
         std::string(soap::ns::wsse) + "'>" + header + "<e:Body><a>b</a></e:Body></e:Envelope>";
}

soap::Message read(const http::Headers& headers, const std::string& body) {
  return *soap::read_message(headers, Bytes(body), soap::Role::request, {});
}

RC_GTEST_PROP(Login, PassesAGateWithTheSamePasswordWhateverTheHeaderHeld, ()) {
  const auto printable = rc::gen::container<std::string>(rc::gen::inRange<char>(' ', 127));
  const std::string password = *rc::gen::nonEmpty(printable);
  const Scheme scheme = *rc::gen::element(Scheme::basic, Scheme::token_text, Scheme::token_digest);
  const std::string long_block = "<x>" + std::string(*rc::gen::inRange(3800, 4100), 'x') + "</x>";
  const std::string header = *rc::gen::element<std::string>(
      "", "<e:Header/>", "<e:Header><w:Security /></e:Header>",
      "<e:Header><w:Security e:actor='urn:other'/></e:Header>",
      "<e:Header>" + long_block + "<w:Security><w:UsernameToken/></w:Security></e:Header>");
  http::Request sent;
  soap::fill(sent, read({}, envelope(header)).payload, "", "urn:do");

  Login{scheme, {"alice", password}, "", true}.secure(sent, noon, "nonce");

  const soap::Message message = read(sent.headers, join(sent.body));
  const http::ReceivedRequest request{.method = "POST", .headers = sent.headers};
  Gate gate{
      .accounts = {{"alice", {"alice", password}}}, .schemes = {scheme}, .require_timestamp = true};
  RC_ASSERT(static_cast<bool>(gate.check(request, &message, noon)));
  RC_ASSERT(message.payload.tail.view().ends_with("<e:Body><a>b</a></e:Body></e:Envelope>"));
  gate.accounts["alice"].password += ' ';
  RC_ASSERT(!gate.check(request, &message, noon));
}

TEST(Login, PutsItsTokenInTheRootPartOfAPackage) {
  const std::string attachment = "\r\n--b\r\n\r\n" + envelope("") + "\r\n--b--\r\n";
  http::Request sent;
  soap::fill(sent,
             read({{"Content-Type", "multipart/related; boundary=b"}},
                  "--b\r\n\r\n" + envelope("") + attachment)
                 .payload,
             "", "urn:do");

  Login{Scheme::token_text, {"alice", "secret"}}.secure(sent, noon, "nonce");

  EXPECT_EQ(read(sent.headers, join(sent.body)).security->token->password, "secret");
  EXPECT_THAT(join(sent.body), HasSubstr(attachment));
}

TEST(Renewal, LeavesABodyThatIsNoEnvelope) {
  Chunks body{Bytes(std::string(20'000, '<'))};
  soap::renew_credentials({}, body, {.timestamp = "<t/>"});
  EXPECT_EQ(join(body), std::string(20'000, '<'));
}

}  // namespace
}  // namespace rmproxy::security
