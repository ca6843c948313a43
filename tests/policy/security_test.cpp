// WS-SecurityPolicy: what is read, what is refused, and what is published.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <boost/json/parse.hpp>

#include "policy/choice.h"
#include "policy/presets.h"
#include "policy/publish.h"
#include "policy/report.h"
#include "tests/policy/secure_samples.h"

namespace rmproxy::policy {
namespace {

using namespace samples;
using testing::AllOf;
using testing::Contains;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;

Terms terms_of(const std::string& document, const Wishes& wishes = {}) {
  const Result<Terms> terms = choose(port_of(document), wishes);
  if (!terms) throw std::runtime_error(terms.error().message);
  return *terms;
}

Protection protection_of(const std::string& assertions) {
  const Terms terms = terms_of(policy_file(assertions));
  if (terms.protection() == nullptr) throw std::runtime_error("no protection");
  return *terms.protection();
}

std::string objection_to(const std::string& assertions) {
  const Result<Terms> terms = choose(port_of(policy_file(assertions)), {});
  return terms ? "honoured" : terms.error().message;
}

std::string suite(const std::string& name) { return sp("AlgorithmSuite", "<sp:" + name + "/>"); }

const std::string sequence_str =
    "<rm11:RMAssertion>" + in_policy("<rm11:SequenceSTR/>") + "</rm11:RMAssertion>";

TEST(SecurityPolicy, KeepsABootstrapApartFromItsConversation) {
  const Terms terms = terms_of(policy_file(ws_http(by_name) + sequence_str));
  const Protection bootstrap{.binding = Binding::symmetric,
                             .timestamp = true,
                             .derived_keys = true,
                             .username = UsernameToken::text,
                             .coverage = {{.body = true}, {.body = true}}};
  ASSERT_NE(terms.protection(), nullptr);
  EXPECT_EQ(*terms.protection(),
            (Protection{.binding = Binding::symmetric,
                        .timestamp = true,
                        .derived_keys = true,
                        .encrypt_signature = true,
                        .bootstrap = std::make_shared<Protection>(bootstrap)}));
  EXPECT_EQ(terms.security, Security{});
}

TEST(SecurityPolicy, TakesTheGenerationFromTrustElseFromTheNamespace) {
  const std::string old =
      "<wsp:All xmlns:sp='http://schemas.xmlsoap.org/ws/2005/07/securitypolicy'>";
  EXPECT_EQ(protection_of(asymmetric()).generation, Generation::v2007);
  EXPECT_EQ(protection_of(old + asymmetric() + "</wsp:All>").generation, Generation::v2005);
  EXPECT_EQ(protection_of(ws_http("") + sp("Trust10")).bootstrap->generation, Generation::v2005);
}

TEST(SecurityPolicy, NamesCertificatesAsRequiredElseAsTheVersionOfWssSuggests) {
  EXPECT_EQ(protection_of(asymmetric()).initiator,
            (CertificateUse{KeyReference::issuer_serial, true}));
  EXPECT_EQ(protection_of(asymmetric() + sp("Wss11")).recipient, CertificateUse{});
  EXPECT_EQ(
      protection_of(asymmetric("", "<sp:RequireKeyIdentifierReference/>")).recipient.reference,
      KeyReference::subject_key);
}

TEST(SecurityPolicy, ReadsSuites) {
  EXPECT_EQ(protection_of(asymmetric(suite("Basic192Sha256"))).suite,
            (Suite{24, Hash::sha256, Hash::sha256}));
  const std::string gcm = "<c:Basic128GCM xmlns:c='http://cxf.apache.org/custom/security-policy'/>";
  EXPECT_EQ(protection_of(asymmetric(sp("AlgorithmSuite", gcm))).suite,
            (Suite{.key_size = 16, .gcm = true}));
}

TEST(SecurityPolicy, EmptyPartsMeanTheBodyAndForSigningAllHeaders) {
  EXPECT_EQ(protection_of(asymmetric() + "<sp:SignedParts/><sp:EncryptedParts/>").coverage,
            (Coverage{{.body = true, .all_headers = true}, {.body = true}}));
}

TEST(SecurityPolicy, ATransportBindingNeedsKeysOnlyWithAnEndorsingToken) {
  const Terms plain =
      terms_of(policy_file(sp("TransportBinding", suite("TripleDesRsa15")) + by_name));
  EXPECT_EQ(plain.protection(), nullptr);
  EXPECT_EQ(plain.security.username_token, UsernameToken::text);

  const std::string to =
      "<sp:SignedParts><sp:Header Name='To' Namespace='urn:a'/></sp:SignedParts>";
  const Protection endorsed =
      protection_of(over_tls + sp("EndorsingSupportingTokens", x509("AlwaysToRecipient") + to));
  EXPECT_TRUE(endorsed.timestamp && endorsed.endorsed.has_header("urn:a", "To"));
  EXPECT_EQ(
      protection_of(over_tls + sp("EndorsingSupportingTokens", conversation(over_tls + by_name)))
          .bootstrap->username,
      UsernameToken::text);
}

TEST(SecurityPolicy, AnOperationAddsItsPartsAndItsTokens) {
  const Port port = port_of(Shop{.binding = in_policy(asymmetric() + signed_body),
                                 .quote_input = in_policy(encrypted_body + by_name)}
                                .wsdl());
  const Terms terms = *choose(port, {});
  const Coverage signed_only{{.body = true}, {}};
  EXPECT_EQ(terms.protection()->username, UsernameToken::text);
  EXPECT_EQ(terms.security.username_token, UsernameToken::none);
  EXPECT_EQ(coverage_of(port.operations[0], terms, {}).request, signed_only);
  EXPECT_EQ(coverage_of(port.operations[1], terms, {}),
            (ExchangeCoverage{{{.body = true}, {.body = true}}, signed_only}));
}

TEST(SecurityPolicy, AWindowsTokenProtectsOrEndorses) {
  const Protection session =
      protection_of(symmetric(conversation(symmetric(sp("SpnegoContextToken", derived)))));
  EXPECT_FALSE(session.token);
  EXPECT_EQ(session.bootstrap->token,
            (TokenUse{.kind = TokenUse::Kind::spnego, .derived_keys = true}));
  EXPECT_TRUE(session.bootstrap->derived_keys);
  const Protection endorsed =
      protection_of(over_tls + sp("EndorsingSupportingTokens", sp("KerberosToken")));
  EXPECT_TRUE(endorsed.timestamp && endorsed.has_token_that(TokenUse::Purpose::endorses));
}

TEST(SecurityPolicy, AnIssuedTokenKeepsItsIssuerAndItsTemplate) {
  const TokenUse token =
      *protection_of(over_tls + sp("EndorsingSupportingTokens", issued("PublicKey"))).token;
  EXPECT_EQ(token.proof, TokenUse::Proof::certificate);
  EXPECT_EQ(token.issuer, "https://sts.example/");
  EXPECT_EQ(token.key_size, 16U);
  EXPECT_EQ(token.wishes, R"(<t:TokenType xmlns:t="urn:trust">urn:saml</t:TokenType>)");
}

TEST(SecurityPolicy, AnOperationMayAskForTheAssertion) {
  const Port port = port_of(
      Shop{.binding = in_policy(asymmetric()), .quote_input = in_policy(by_assertion)}.wsdl());
  EXPECT_EQ(choose(port, {})->protection()->token,
            (TokenUse{TokenUse::Kind::saml, TokenUse::Purpose::accompanies, TokenUse::Proof::none,
                      false, true}));
}

TEST(SecurityPolicy, AnIgnoredTokenIsLeftToTheCallers) {
  EXPECT_EQ(terms_of(policy_file(over_tls + by_assertion), {.ignored = {"SamlToken"}}).protection(),
            nullptr);
}

TEST(SecurityPolicy, AnAlternativeThatNeedsNoThirdPartyIsPreferred) {
  EXPECT_FALSE(protection_of("<wsp:ExactlyOne>" + symmetric(sp("KerberosToken")) + asymmetric() +
                             "</wsp:ExactlyOne>")
                   .token);
}

TEST(SecurityPolicy, RefusesByTheRealNameWithARemedy) {
  const std::string first = "<sp:EncryptBeforeSigning/>";
  const std::string duplex =
      "<m:CompositeDuplex xmlns:m='http://schemas.microsoft.com/net/duplex'/>";
  for (const auto& [name, assertions] : std::vector<std::pair<std::string, std::string>>{
           {"SslContextToken", symmetric(conversation(symmetric("<x:SslContextToken/>")))},
           {"SslContextToken", symmetric("<x:SslContextToken/>")},
           {"WssKerberosV5ApReqToken11",
            symmetric(sp("KerberosToken", "<sp:WssKerberosV5ApReqToken11/>"))},
           {"IssuedToken", ws_http(sp("EndorsingSupportingTokens", issued("Bearer")))},
           {"SamlToken", symmetric(sp("SamlToken"))},
           {"SamlToken", symmetric(sp("KerberosToken")) + by_assertion},
           {"SamlToken", ws_http(by_assertion) + by_assertion},
           {"RequireDerivedKeys",
            ws_http(sp("SignedEndorsingSupportingTokens", issued("SymmetricKey", derived)))},
           {"TripleDes", asymmetric(suite("TripleDes"))},
           {"Basic256Rsa15", asymmetric(suite("Basic256Rsa15"))},
           {"ProtectTokens", asymmetric("<sp:ProtectTokens/>")},
           {"SignedElements", asymmetric() + "<sp:SignedElements/>"},
           {"EncryptedElements", ws_http("<sp:EncryptedElements/>")},
           {"Attachments", asymmetric() + "<sp:SignedParts><sp:Attachments/></sp:SignedParts>"},
           {"RequireDerivedKeys", asymmetric("", derived)},
           {"CompositeDuplex", symmetric(sp("KerberosToken")) + duplex},
           {"SequenceSTR", asymmetric() + sequence_str},
           {"X509Token", asymmetric() + by_certificate + by_certificate},
           {"X509Token", by_certificate},
           {"SecureConversationToken", symmetric(conversation(ws_http("")))},
           {"EncryptBeforeSigning", asymmetric(first) + by_name},
           {"EncryptBeforeSigning", asymmetric(first + "<sp:EncryptSignature/>")}}) {
    EXPECT_THAT(objection_to(assertions),
                HasSubstr("it requires " + name + ", which rmproxy cannot honour; " + name + ": "));
  }
  EXPECT_THAT(objection_to(symmetric("<x:SslContextToken/>")),
              HasSubstr(R"(negotiateServiceCredential="false")"));
  EXPECT_EQ(objection_to(asymmetric(first) + encrypted_body + duplex), "honoured");
  EXPECT_EQ(objection_to(ws_http("") + duplex), "honoured");
}

TEST(SecurityPolicy, BlamesNetTcpAndNotItsEncoding) {
  std::string wsdl = Shop{.binding = in_policy("<x:BinaryEncoding/>")}.wsdl();
  const std::string http = "http://schemas.xmlsoap.org/soap/http";
  wsdl.replace(wsdl.find(http), http.size(), "http://schemas.microsoft.com/soap/tcp");
  EXPECT_THAT(choose(port_of(wsdl), {}).error().message,
              AllOf(HasSubstr("net.tcp"), Not(HasSubstr("BinaryEncoding"))));
}

TEST(SecurityPolicy, AnIgnoredBindingProtectsNothing) {
  const Terms terms = terms_of(policy_file(symmetric(sp("SpnegoContextToken")) + by_name),
                               {.ignored = {"SymmetricBinding"}});
  EXPECT_EQ(terms.protection(), nullptr);
  EXPECT_EQ(terms.security.username_token, UsernameToken::text);
}

TEST(SecurityPolicy, AnOptionalBindingIsFollowedOnlyIfWished) {
  const std::string either =
      policy_file("<wsp:ExactlyOne>" + asymmetric() + "<wsp:All/></wsp:ExactlyOne>");
  EXPECT_EQ(terms_of(either).protection(), nullptr);
  EXPECT_NE(terms_of(either, {.message_security = true}).protection(), nullptr);
}

TEST(SecurityPolicy, RefusesAFloodOfHeaders) {
  std::string headers;
  for (int i = 0; i < 20'000; ++i)
    headers += "<sp:Header Namespace='urn:" + std::to_string(i) + "'/>";
  EXPECT_THAT(objection_to(asymmetric() + "<sp:SignedParts>" + headers + "</sp:SignedParts>"),
              HasSubstr("requires Header"));
}

TEST(SecurityPolicy, PartsAloneAreShownAsForMessagesButCannotBeAnEndpointsPolicy) {
  EXPECT_THAT(summarise(port_of(policy_file(signed_body))),
              AllOf(Contains(Pair("for_messages", HasSubstr("Body signed"))),
                    Not(Contains(Pair("unusable", testing::_)))));
  EXPECT_THAT(objection_to(signed_body), HasSubstr("no binding"));
}

TEST(SecurityPolicy, IsReported) {
  const Description description =
      read(Shop{.binding = in_policy(ws_http(by_name)), .quote_input = in_policy(encrypted_body)}
               .wsdl());
  EXPECT_THAT(summarise(description.ports[0]),
              AllOf(Contains(Pair("security", HasSubstr("SecureConversation of 2007"))),
                    Contains(Pair("operation", HasSubstr("request: Body encrypted")))));
  const boost::json::value rows = boost::json::parse(to_json(description));
  EXPECT_EQ(rows.at(0).at("security").at("bootstrap").at("username_token"), "text");
  EXPECT_EQ(rows.at(0).at("operations").at(1).at("request").at("encrypted").at(0), "Body");
}

void expect_to_read_back(const Protection& protection, const Coverage& coverage) {
  const Description target = read(Shop{.binding = in_policy(symmetric(sp("KerberosToken"))),
                                       .quote_input = in_policy("<sp:SignedElements/>")}
                                      .wsdl());
  const Publication publication{.address = "https://proxy.example/shop",
                                .alternatives = {{.message = {.protection = protection}}},
                                .messages = {coverage, protection.coverage}};
  const Port port = port_of(publish(target, target.ports[0], publication).at("wsdl"));
  const Result<Terms> terms = choose(port, {});
  ASSERT_TRUE(terms) << terms.error().message;
  EXPECT_EQ(terms->message.protection, protection);
  EXPECT_EQ(coverage_of(port.operations.at(1), *terms, {}), publication.messages);
}

TEST(PublishedSecurity, EachPresetReadsBackAsItself) {
  for (const std::string_view name : preset_names) {
    for (const Generation generation : {Generation::v2005, Generation::v2007}) {
      for (const bool with_conversation : {true, false}) {
        SCOPED_TRACE(name);
        const Preset preset = *find_preset(name, generation, with_conversation);
        if (needs_keys(preset.protection))
          expect_to_read_back(preset.protection, preset.operations);
      }
    }
  }
}

TEST(PublishedSecurity, WhatNoPresetHasReadsBackToo) {
  const Coverage coverage{{.body = true, .all_headers = true}, {.headers = {{"urn:a&b", ""}}}};
  expect_to_read_back({.binding = Binding::asymmetric,
                       .suite = {.key_size = 16, .signature = Hash::sha256, .gcm = true},
                       .timestamp_last = true,
                       .initiator = {KeyReference::subject_key, true, true},
                       .recipient = {KeyReference::issuer_serial, false, true},
                       .username = UsernameToken::digest,
                       .coverage = coverage},
                      coverage);
  expect_to_read_back({.binding = Binding::symmetric,
                       .suite = {.digest = Hash::sha256},
                       .encrypt_before_signing = true},
                      {});
}

}  // namespace
}  // namespace rmproxy::policy
