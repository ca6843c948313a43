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
  const std::string windows = demanding(symmetric("<x:SslContextToken/>"));
  EXPECT_THAT(error(windows), HasSubstr("requires SslContextToken"));
  write("own.xml", policy_file(symmetric(x509("Never"))));
  EXPECT_EQ(
      endpoint(windows + target_side + preset("own.xml") + their_key).security->protection.binding,
      policy::Binding::symmetric);
  EXPECT_EQ(endpoint(windows + "policy.ignore_assertions = ['SymmetricBinding']").security,
            nullptr);
}

TEST_F(MessageSecurity, AWindowsTokenTakesTheLoginAndLeavesHttpWithout) {
  const std::string windows = demanding(symmetric(conversation(symmetric(sp("KerberosToken")))));
  EXPECT_THAT(error(windows), HasSubstr("username: is missing"));
  EXPECT_THAT(error(windows + "username = 'A\\b'\npassword = { file = 'secret' }"),
              HasSubstr("cannot be NTLM"));
  const Configuration loaded = load(windows + login + "service_principal = 'host/shop'");
  EXPECT_THAT(loaded.warnings, IsEmpty());
  const core::EndpointSettings& settings = *loaded.options.core.endpoints.at(0);
  EXPECT_TRUE(settings.security->tokens->account);
  EXPECT_FALSE(settings.login->scheme || settings.login->may_be_windows());
}

TEST_F(MessageSecurity, TheWsdlMayNameOnlyAServiceOfTheTargetsHost) {
  const auto warnings_for = [&](const std::string& principal) {
    std::string wsdl = Shop{.binding = in_policy(symmetric(sp("SpnegoContextToken"))),
                            .address = "http://shop.example/"}
                           .wsdl();
    wsdl.insert(wsdl.rfind("</", wsdl.rfind("port>")),
                "<x:Identity><x:Spn>" + principal + "</x:Spn></x:Identity>");
    write("shop.wsdl", wsdl);
    return load("[endpoint.orders]\npath = '/orders'\nwsdl = 'shop.wsdl'\n" + login).warnings;
  };
  EXPECT_THAT(warnings_for("HTTP/shop.example"), IsEmpty());
  EXPECT_THAT(warnings_for("cifs/files.example"),
              ElementsAre(HasSubstr("host/shop.example is asked for")));
}

TEST_F(MessageSecurity, AnIssuedTokenNeedsAnStsThatTheUserNames) {
  const std::string federated = demanding(symmetric(issued("SymmetricKey")));
  const std::string sts = "[endpoint.orders.sts]\n" + preset("transport-username");
  EXPECT_THAT(error(federated),
              AllOf(HasSubstr(".sts] url: is missing"), HasSubstr("https://sts.example/")));
  EXPECT_THAT(error(federated + sts + "url = 'https://sts.example/'"),
              HasSubstr(".sts] password: is missing"));
  EXPECT_THAT(error(federated + sts + login + "url = 'http://sts.example/'"),
              HasSubstr("in the clear"));
  const std::string whole = sts + login + "url = 'https://sts.example/'\n";
  EXPECT_THAT(load(federated + whole).options.core.secrecy.values, Contains("changeit"));
  EXPECT_THAT(error(everywhere + federated + whole), HasSubstr("its credentials"));
  EXPECT_THAT(error(orders + whole), HasSubstr("is for a security policy with an IssuedToken"));
  EXPECT_THAT(error(demanding(asymmetric() + sp("SignedSupportingTokens", issued("Bearer"))) +
                    whole + target_side + our_keys + their_key),
              HasSubstr("our bearer token would travel in the clear"));
  demanding(symmetric(issued("SymmetricKey")));
  write("sts.xml", policy_file(ws_http(by_name)));
  EXPECT_THAT(error(federated + "[endpoint.orders.sts]\nurl = 'https://sts.example/'\n" +
                    preset("sts.xml")),
              HasSubstr("establishSecurityContext"));
}

TEST_F(MessageSecurity, ASamlTokenNeedsAFileOrTheCallers) {
  const std::string endpoint = demanding(asymmetric() + by_assertion);
  const std::string keys = target_side + our_keys + their_key;
  EXPECT_THAT(error(endpoint + keys), HasSubstr("assertion: is missing"));
  EXPECT_THAT(error(endpoint + "send = 'reliable'\n" + keys + "caller_assertions = true"),
              HasSubstr("open and end a sequence"));
  EXPECT_THAT(error(endpoint + keys + "assertion = 'secret'"), HasSubstr("no Assertion of SAML"));
  write("old.xml",
        "\xEF\xBB\xBF<?xml version='1.0'?>\r\n<Assertion "
        "xmlns='urn:oasis:names:tc:SAML:1.0:assertion' "
        "AssertionID='a'><Conditions NotOnOrAfter='2001-01-01T00:00:00Z'/></Assertion>\r\n");
  EXPECT_THAT(load(endpoint + keys + "assertion = 'old.xml'").warnings,
              ElementsAre(HasSubstr("expired at 2001")));
}

TEST_F(MessageSecurity, CallersCannotBeAskedForATokenOfAThirdParty) {
  write("own.xml", policy_file(symmetric(sp("KerberosToken"))));
  EXPECT_THAT(error(orders + caller_side + preset("own.xml")),
              HasSubstr("KerberosToken, which is honoured only toward a target"));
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
