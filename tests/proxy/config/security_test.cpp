// Each side's message security, from its table to its wss::Party.
#include "policy/choice.h"
#include "proxy/security/gate.h"
#include "proxy/security/login.h"
#include "proxy/wss/party.h"
#include "tests/policy/secure_samples.h"
#include "tests/proxy/config/fixture.h"
#include "tests/proxy/config/keys.h"

namespace rmproxy::config {
namespace {

using namespace policy::samples;
using testing::ElementsAre;
using testing::IsEmpty;

const std::string login = "username = 'alice'\npassword = { file = 'secret' }\n";
const std::string target_side = "[endpoint.orders.security]\n";
const std::string caller_side = "[endpoint.orders.caller_security]\n";
const std::string our_keys = "certificate = 'ours.pem'\nkey = 'ours.key'\n";
const std::string their_key = "target_certificate = 'theirs.pem'\n";
const std::string authority = "ca = 'theirs.pem'\n";
const std::string alice = "caller.alice.password = { file = 'secret' }\n";
const std::string everywhere = "[server]\nlisten = '0.0.0.0:80'\npublic_url = 'http://a.example'\n";

std::string preset(const std::string& name) { return "policy = '" + name + "'\n"; }

class MessageSecurity : public ConfigTest {
 protected:
  MessageSecurity() {
    static const KeyFiles ours("ours");
    static const KeyFiles theirs("theirs");
    write("ours.pem", ours.certificate);
    write("ours.key", ours.key);
    write("ours.p12", ours.bundle);
    write("theirs.pem", theirs.certificate);
    write("theirs.key", theirs.key);
    write("secret", "changeit");
  }

  std::string demanding(const std::string& assertions) const {
    write("shop.wsdl", Shop{.binding = in_policy(assertions),
                            .quote_input = in_policy(encrypted_body),
                            .address = "http://shop.example/"}
                           .wsdl());
    return "[endpoint.orders]\npath = '/orders'\nwsdl = 'shop.wsdl'\n";
  }
};

TEST_F(MessageSecurity, TheWsdlSaysWhatEachOperationProtects) {
  const auto settings =
      endpoint(demanding(asymmetric() + signed_body) + target_side + our_keys + their_key);
  const wss::Party& party = *settings.security;
  EXPECT_EQ(party.identity->certificate()->subject, "CN=ours");
  EXPECT_EQ((*party.partner)->subject, "CN=theirs");
  EXPECT_EQ(party.coverage_of("urn:submit").request, (policy::Coverage{{.body = true}, {}}));
  EXPECT_TRUE(party.coverage_of("urn:unknown").request.encrypted_parts.body);
  EXPECT_THAT(settings.published.at("wsdl"), Not(HasSubstr("sp:")));
}

TEST_F(MessageSecurity, NamesEveryMissingKeyAtOnce) {
  EXPECT_THAT(error(demanding(ws_http(by_name + by_certificate)) + caller_side + preset("signed")),
              AllOf(HasSubstr(".security] certificate: is missing"),
                    HasSubstr("target_certificate: is missing"), HasSubstr("username: is missing"),
                    HasSubstr("password: is missing"), HasSubstr("ca: is missing"),
                    HasSubstr(".caller_security] certificate: is missing")));
}

TEST_F(MessageSecurity, ThePasswordGoesOnlyInTheEncryptedTokenAndStaysHidden) {
  const Configuration loaded = load(demanding(ws_http(by_name)) + login + target_side + their_key);
  const core::EndpointSettings& settings = *loaded.options.core.endpoints.at(0);
  EXPECT_EQ(settings.security->login.password, "changeit");
  EXPECT_FALSE(settings.login->is_in_envelope());
  EXPECT_EQ(settings.login->authorization(), "");
  EXPECT_THAT(loaded.options.core.secrecy.values, Contains("changeit"));
  EXPECT_THAT(loaded.warnings, IsEmpty());
  EXPECT_THAT(
      error(demanding(ws_http(by_name)) + login + "login = 'basic'\n" + target_side + their_key),
      HasSubstr("in the clear"));
}

TEST_F(MessageSecurity, APolicyOverridesTheWsdls) {
  const std::string windows = demanding(symmetric(sp("SpnegoContextToken")));
  EXPECT_THAT(error(windows), HasSubstr("requires SpnegoContextToken"));
  write("own.xml", policy_file(symmetric(x509("Never"))));
  EXPECT_EQ(
      endpoint(windows + target_side + preset("own.xml") + their_key).security->protection.binding,
      policy::Binding::symmetric);
  EXPECT_EQ(endpoint(windows + "policy.ignore_assertions = ['SymmetricBinding']").security,
            nullptr);
}

TEST_F(MessageSecurity, APresetFollowsTheVersionAndTheOptions) {
  const std::string table = target_side + preset("message-anonymous") + their_key;
  const auto old = endpoint(orders + "policy.version = '1.0'\n" + table +
                            "signature = 'sha256'\nuses_sequence_str = false\n")
                       .security;
  EXPECT_EQ(old->protection.generation, policy::Generation::v2005);
  EXPECT_EQ(old->protection.bootstrap->suite.signature, policy::Hash::sha256);
  EXPECT_FALSE(old->sends_uses_sequence_str);
  EXPECT_EQ(endpoint(orders + table + "conversation = false").security->protection.bootstrap,
            nullptr);
  EXPECT_THAT(error(orders + target_side + preset("massage")), HasSubstr("message-certificate"));
  EXPECT_THAT(error(orders + target_side + our_keys), HasSubstr("nothing would be signed"));
}

TEST_F(MessageSecurity, ATransportPolicyNeedsHttps) {
  const std::string table = preset("transport-username");
  EXPECT_THAT(error(orders + login + target_side + table), HasSubstr("relies on TLS"));
  EXPECT_THAT(error(orders + alice + caller_side + table), HasSubstr("relies on TLS"));
  const auto bare = endpoint(orders + login + target_side + table + "conversation = false");
  EXPECT_EQ(bare.security, nullptr);
  EXPECT_EQ(bare.login->scheme, security::Scheme::token_text);
}

TEST_F(MessageSecurity, ReadsPkcs12AndRefusesAKeyThatCannotBeUsed) {
  const std::string table = orders + target_side + preset("signed") + their_key;
  const auto settings =
      endpoint(table + "certificate = 'ours.p12'\nkey_password = { file = 'secret' }");
  EXPECT_TRUE(settings.security->identity);
  EXPECT_THAT(shown(settings, "security.key_password").value, Not(HasSubstr("changeit")));
  EXPECT_THAT(error(table + "certificate = 'ours.p12'"), HasSubstr("password"));
  EXPECT_THAT(error(table + "certificate = 'ours.pem'\nkey = 'theirs.key'"),
              HasSubstr("key: the private key does not belong"));
}

TEST_F(MessageSecurity, WarnsOfAnExpiredCertificate) {
  write("theirs.pem", KeyFiles("old", -3600).certificate);
  EXPECT_THAT(load(orders + target_side + preset("message-anonymous") + their_key).warnings,
              ElementsAre(HasSubstr(R"("CN=old" expired at)")));
}

TEST_F(MessageSecurity, CallersAreNamedByWhatThePolicyHasThemShow) {
  const std::string bob = "caller.bob.subject = 'CN=theirs'\n";
  const std::string by_token = caller_side + preset("message-username") + our_keys;
  EXPECT_EQ(error(orders + bob + caller_side + preset("signed") + our_keys + authority),
            "no error");
  EXPECT_THAT(error(orders + by_token), HasSubstr("give each caller a password"));
  EXPECT_THAT(error(orders + bob + by_token), HasSubstr("client_ca"));
  EXPECT_THAT(error(orders + alice + "require_timestamp = true\n" + by_token),
              HasSubstr("require_timestamp: cannot be used"));
  const Configuration loaded = load(everywhere + orders + alice + by_token);
  EXPECT_THAT(loaded.warnings, IsEmpty());
  EXPECT_THAT(loaded.options.core.endpoints.at(0)->gate->schemes,
              ElementsAre(security::Scheme::token_text));
}

TEST_F(MessageSecurity, OurKeysAreNotLentToStrangers) {
  const std::string lending =
      everywhere + orders + target_side + preset("signed") + our_keys + their_key;
  EXPECT_THAT(error(lending), HasSubstr("allow_anonymous"));
  EXPECT_THAT(error(lending + caller_side + preset("message-anonymous") + our_keys),
              HasSubstr("allow_anonymous"));
  EXPECT_EQ(error(lending + caller_side + preset("signed") + our_keys + authority), "no error");
}

TEST_F(MessageSecurity, PublishesTheCallersPolicyWithOneVersionAndOurCertificate) {
  const auto settings = endpoint(orders + "accept = 'reliable'\n" + caller_side +
                                 preset("message-certificate") + our_keys + authority);
  const std::string& wsdl = settings.published.at("wsdl");
  const policy::Port port = port_of(wsdl);
  ASSERT_EQ(port.alternatives.size(), 1U);
  EXPECT_EQ(port.alternatives[0].rm_version, RmVersion::v1_1);
  const policy::Terms terms = *policy::choose(port, {});
  EXPECT_EQ(terms.message.protection, settings.caller_security->protection);
  EXPECT_EQ(coverage_of(port.operations.at(0), terms, {}).response,
            settings.caller_security->other_operations.response);
  EXPECT_THAT(wsdl, HasSubstr("<ds:X509Certificate>MII"));
}

}  // namespace
}  // namespace rmproxy::config
