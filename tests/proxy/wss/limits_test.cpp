// What a message is refused for, before or apart from its cryptography.

#include "tests/proxy/wss/fixture.h"

namespace rmproxy::wss {
namespace {

std::string times(int count, const std::string& text) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

class Limits : public testing::Test {
 protected:
  // Each signature is in the clear.
  void protect_with(std::string_view preset, bool conversation = true) {
    Party party = party_of(preset, conversation);
    party.protection.encrypt_signature = false;
    ends_ = ends_of(party);
    wire_ = ends_.send(ends_.initiator, envelope_with(order, sequence_header));
    ASSERT_EQ(cause(wire_), "");
  }

  std::string cause(const std::string& wire) const {
    Exchange exchange = ends_.recipient;
    return cause_of(ends_.receive(exchange, wire));
  }

  // As text, by the path of local names from the Security header.
  std::string element(std::initializer_list<std::string_view> path) const {
    const soap::Envelope envelope = scan(wire_);
    soap::Element found = Layout(envelope).security();
    for (const std::string_view name : path) found = found.child_named(name);
    return wire_.substr(found.outer().begin, found.outer().size());
  }

  std::string with(const std::string& old_text, const std::string& new_text) const {
    return std::string(wire_).replace(wire_.find(old_text), old_text.size(), new_text);
  }

  std::string with_more(const std::string& elements) const {
    return with("</o:Security>", elements + "</o:Security>");
  }

  static std::string without_id(std::string element) {
    return element.replace(element.find("Id=\""), 2, "No");
  }

  Ends ends_ = ends_of(party_of("signed"));
  std::string wire_;
};

TEST_F(Limits, AnIdATimestampAndAPrimarySignatureComeOnce) {
  protect_with("signed");
  EXPECT_THAT(cause(with_more(element({"Timestamp"}))), HasSubstr("have the Id"));
  EXPECT_THAT(cause(with_more(without_id(element({"Timestamp"})))), HasSubstr("second Timestamp"));
  EXPECT_THAT(cause(with_more(without_id(element({"Signature"})))), HasSubstr("two primary"));
}

TEST_F(Limits, TheWorkThatAMessageCanAskForIsCapped) {
  protect_with("message-anonymous");
  EXPECT_THAT(cause(with_more(times(3, without_id(element({"Signature"}))))),
              HasSubstr("more than 3 signatures"));
  EXPECT_THAT(cause(with_more(times(40, without_id(element({"DerivedKeyToken"}))))),
              HasSubstr("more than 32 elements"));
  const std::string reference = element({"Signature", "SignedInfo", "Reference"});
  EXPECT_THAT(cause(with(reference, times(5, reference))), HasSubstr("too often"));
  const std::string data = fmt::format(R"(<EncryptedData xmlns="{}"/>)", soap::ns::xenc);
  EXPECT_THAT(cause(with("</e:Header>", times(65, data) + "</e:Header>")),
              HasSubstr("more than 64 encrypted parts"));
}

TEST_F(Limits, ADerivedKeyIsNeitherShortNorFarIntoItsStream) {
  protect_with("message-anonymous");
  const std::string length = element({"DerivedKeyToken", "Length"});
  for (const std::string& other : std::initializer_list<std::string>{
           "<Length>1</Length>", "<Length>4096</Length>", "<Length>-1</Length>",
           "<Length>99999999999</Length>", length + "<Label>" + times(600, "x") + "</Label>"}) {
    EXPECT_THAT(cause(with(length, other)), HasSubstr("a derived key")) << other;
  }
  const std::string nonce = element({"DerivedKeyToken", "Nonce"});
  std::string token = element({"DerivedKeyToken"});
  token.insert(token.find('>') + 1, "<Offset>60000</Offset>");
  EXPECT_THAT(cause(with(element({"DerivedKeyToken"}), token)), HasSubstr("a derived key"));
  EXPECT_THAT(cause(with(nonce, "")), HasSubstr("missing or garbled"));
}

TEST_F(Limits, ADerivedKeyCannotComeFromItself) {
  protect_with("message-anonymous");
  EXPECT_THAT(cause(with(element({"DerivedKeyToken", "SecurityTokenReference"}),
                         element({"Signature", "KeyInfo", "SecurityTokenReference"}))),
              HasSubstr("takes a key from"));
}

TEST_F(Limits, AMessageHasOneWrappedKeyAndInAContextNone) {
  protect_with("message-anonymous", false);
  const std::string other = without_id(element({"EncryptedKey"}));
  for (const bool conversation : {false, true}) {
    protect_with("message-anonymous", conversation);
    EXPECT_THAT(cause(with(element({"Signature", "KeyInfo", "SecurityTokenReference"}), other)),
                HasSubstr("EncryptedKey that the policy does not allow"));
  }
}

TEST_F(Limits, AReferenceMustNameAPartOfTheMessage) {
  protect_with("signed");
  const std::string reference = element({"Signature", "SignedInfo", "Reference"});
  for (const char* target : {"#nowhere", "", "#", "cid:part", "#xpointer(/)"}) {
    std::string other = reference;
    const std::size_t begin = other.find('#');
    other.replace(begin, other.find('"', begin) - begin, target);
    EXPECT_THAT(cause(with(reference, other)), HasSubstr("it refers to")) << target;
  }
}

TEST_F(Limits, AnHmacCannotBeCutShort) {
  protect_with("message-anonymous");
  std::string method = element({"Signature", "SignedInfo", "SignatureMethod"});
  const std::string longer = method.substr(0, method.find('"', method.find('#')) + 1) +
                             "><HMACOutputLength>8</HMACOutputLength></" +
                             method.substr(1, method.find(' ') - 1) + ">";
  EXPECT_THAT(cause(with(method, longer)), HasSubstr("HMACOutputLength"));
}

TEST_F(Limits, AlgorithmsAreThoseOfThePolicy) {
  protect_with("message-anonymous");
  EXPECT_THAT(cause(with("aes256-cbc", "aes128-cbc")), HasSubstr("where the policy has"));
  EXPECT_THAT(cause(with("hmac-sha1", "rsa-sha1")), HasSubstr("it is signed with"));
  EXPECT_THAT(cause(with("xml-exc-c14n#", "xml-exc-c14n#WithComments")),
              HasSubstr("not exclusive canonicalisation"));
  protect_with("mutual-certificate");
  EXPECT_THAT(cause(with("rsa-oaep-mgf1p", "rsa-1_5")), HasSubstr("not RSA-OAEP"));
}

TEST_F(Limits, WhatThePolicyHasSignedOrEncryptedMustBe) {
  const std::string pin = R"(<Pin xmlns="urn:h"/>)";
  const auto cause_if = [&](const policy::Coverage& demanded) {
    Party strict = party_of("signed");
    strict.other_operations.request = demanded;
    Ends lax = ends_of(party_of("signed"));
    Ends ends = ends_of(strict);
    return cause_of(
        ends.receive(ends.recipient, lax.send(lax.initiator, envelope_with(order, pin))));
  };
  EXPECT_EQ(cause_if({}), "");
  EXPECT_THAT(cause_if({.signed_parts = {.all_headers = true}}), HasSubstr("'Pin' is not signed"));
  EXPECT_THAT(cause_if({.encrypted_parts = {.body = true}}), HasSubstr("Body is not encrypted"));
  EXPECT_THAT(cause_if({.encrypted_parts = {.headers = {{std::string(soap::ns::wsa2005), {}}}}}),
              HasSubstr("'Action' is not encrypted"));
}

TEST_F(Limits, AMessageLastsFiveMinutesAndTheTolerance) {
  protect_with("signed");
  const Instant made = ends_.now;
  const auto cause_after = [&](int seconds) {
    ends_.now = made + std::chrono::seconds(seconds);
    return cause(wire_);
  };
  EXPECT_THAT(cause_after(-301), HasSubstr("from the future"));
  EXPECT_EQ(cause_after(-300), "");
  EXPECT_EQ(cause_after(600), "");
  EXPECT_THAT(cause_after(601), HasSubstr("has expired"));
}

TEST_F(Limits, OnlyAnUnknownOrExpiredContextIsToldToThePeer) {
  protect_with("message-anonymous");
  const auto is_told = [&](const std::string& wire) {
    Exchange exchange = ends_.recipient;
    const auto outcome = ends_.receive(exchange, wire);
    return !outcome && outcome.error().is_about_context;
  };
  EXPECT_FALSE(is_told(with(">7<", ">8<")));
  EXPECT_TRUE(is_told(with("urn:context", "urn:other")));
  ends_.now += 2 * Ends::lifetime;
  EXPECT_TRUE(is_told(ends_.send(ends_.initiator, envelope_with(order))));
}

TEST_F(Limits, UnderTlsToNameAContextProvesNothing) {
  protect_with("transport-username");
  EXPECT_THAT(cause(with(element({"Signature"}), "")), HasSubstr("not signed with the key"));
}

}  // namespace
}  // namespace rmproxy::wss
