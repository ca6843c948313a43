// Tokens that others make: how they are asked for, and what their keys may sign.
#include "base/digests.h"
#include "proxy/wss/issuance.h"
#include "proxy/wss/names.h"
#include "tests/proxy/wss/fixture.h"

namespace rmproxy::wss {
namespace {

using policy::TokenUse;

const Instant noon = *security::parse_date_time("2030-01-01T12:00:00Z");

Result<Token> issued_at_noon(TokenUse use, std::string_view token, std::string_view more = {}) {
  const Issuance issuance({std::move(use), policy::Generation::v2007});
  return issuance.token_in(
      Bytes(envelope_with(
          fmt::format(R"(<t:RequestSecurityTokenResponse xmlns:t="{}"><t:RequestedSecurityToken>{})"
                      "</t:RequestedSecurityToken>{}</t:RequestSecurityTokenResponse>",
                      soap::ns::trust2007, token, more))),
      noon);
}

std::string assertion_until(std::string_view time) {
  return fmt::format(R"(<Assertion xmlns="urn:oasis:names:tc:SAML:2.0:assertion" ID="a" )"
                     R"(IssueInstant="2030-01-01T08:50:00Z">)"
                     R"(<Conditions NotOnOrAfter="2030-01-01T{}:00Z"/></Assertion>)",
                     time);
}

TEST(Issuance, PutsTheTargetsTemplateIntoTheGenerationOfTheSts) {
  const TokenUse use{.proof = TokenUse::Proof::none,
                     .wishes = fmt::format(R"(<w:Claims xmlns:w="{}"/>)", soap::ns::trust2007)};
  EXPECT_THAT(Issuance({use, policy::Generation::v2005}).body(),
              testing::AllOf(HasSubstr("w:Claims"), HasSubstr("NoProofKey"),
                             Not(HasSubstr(std::string(soap::ns::trust2007)))));
}

TEST(Issuance, ATokenEndsWithItsAssertionUnlessThatSeemsOverByOurClock) {
  const TokenUse bearer{.proof = TokenUse::Proof::none};
  const std::string lifetime =
      fmt::format(R"(<t:Lifetime xmlns:u="{}"><u:Created>2030-01-01T09:00:00Z</u:Created>)"
                  "<u:Expires>2030-01-01T09:20:00Z</u:Expires></t:Lifetime>",
                  uri::wsu);
  EXPECT_EQ(issued_at_noon(bearer, assertion_until("12:05"))->expires_at,
            noon + std::chrono::minutes(5));
  EXPECT_EQ(issued_at_noon(bearer, assertion_until("09:20"), lifetime)->expires_at,
            noon + std::chrono::minutes(20));
  EXPECT_EQ(issued_at_noon(bearer, assertion_until("09:20"))->expires_at,
            noon + std::chrono::minutes(30));
}

TEST(Issuance, NamesWhatAnAnswerLacks) {
  EXPECT_THAT(issued_at_noon({}, "").error().message, HasSubstr("no token"));
  EXPECT_THAT(issued_at_noon({}, assertion_until("13:00")).error().message, HasSubstr("no key"));
  EXPECT_THAT(issued_at_noon({}, "<Opaque/>").error().message, HasSubstr("how to refer"));
}

// The response is made as if to a wrapped key, which is named in the same way.
std::string doubt_about_response(TokenUse::Purpose purpose, const std::string& ticket) {
  Party party = party_of("message-anonymous", false);
  Ends ends = ends_of(party);
  const std::string key(32, 'k');
  ends.recipient.wrapped_key = {key, sha1(ticket)};
  ends.recipient.request_signatures.emplace();
  party.protection.token = {.purpose = purpose};
  Exchange ours{.party = std::make_shared<const Party>(party),
                .token = std::make_shared<const Token>(kerberos_token("ticket", key))};
  ours.request_signatures.emplace();
  return cause_of(ends.receive(ours, ends.send(ends.recipient, envelope_with(order))));
}

TEST(Tokens, OnlyTheProtectionTokenOfItsRequestSignsAResponse) {
  EXPECT_EQ(doubt_about_response(TokenUse::Purpose::protects, "ticket"), "");
  EXPECT_THAT(doubt_about_response(TokenUse::Purpose::protects, "another"),
              HasSubstr("unknown key"));
  EXPECT_THAT(doubt_about_response(TokenUse::Purpose::endorses, "ticket"),
              HasSubstr("unknown key"));
}

}  // namespace
}  // namespace rmproxy::wss
