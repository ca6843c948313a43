#include <random>

#include "tests/proxy/wss/fixture.h"

namespace rmproxy::wss {
namespace {

using policy::Hash;
using policy::KeyReference;

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  template <typename Value>
  Value one_of(std::initializer_list<Value> values) {
    return std::data(values)[engine_() % values.size()];
  }
  bool flip() { return one_of({false, true}); }

 private:
  std::mt19937 engine_;
};

Party any_party(Dice& dice) {
  const auto* preset = dice.one_of({"mutual-certificate", "signed", "message-certificate",
                                    "message-username", "message-anonymous"});
  const bool conversation = dice.flip();
  Party party = party_of(preset, conversation,
                         dice.one_of({policy::Generation::v2005, policy::Generation::v2007}));
  policy::Protection& protection = party.protection;
  protection.suite = {.key_size = dice.one_of<std::size_t>({16, 24, 32}),
                      .digest = dice.one_of({Hash::sha1, Hash::sha256}),
                      .signature = dice.one_of({Hash::sha1, Hash::sha256}),
                      .gcm = dice.flip()};
  for (policy::CertificateUse* use : {&protection.initiator, &protection.recipient}) {
    *use = {dice.one_of(
                {KeyReference::thumbprint, KeyReference::issuer_serial, KeyReference::subject_key}),
            dice.flip(), dice.flip()};
  }
  protection.timestamp_last = dice.flip();
  protection.signature_confirmation = dice.flip();
  protection.derived_keys = protection.derived_keys && dice.flip();
  protection.encrypt_before_signing =
      protection.username == policy::UsernameToken::none && dice.one_of({true, false, false});
  protection.encrypt_signature = !protection.encrypt_before_signing && dice.flip();
  party.encrypts_all_signatures = dice.flip();
  if (!protection.encrypt_before_signing && dice.flip())
    party.other_operations.request.encrypted_parts.headers = {{"urn:h", "Pin"}};
  return party;
}

void pass(const Ends& ends, Exchange& from, Exchange& to, std::string_view body,
          soap::Version version) {
  const std::string headers = std::string(sequence_header) + R"(<Pin xmlns="urn:h">p-i-n</Pin>)";
  const std::string wire = ends.send(from, envelope_with(body, headers, version));
  const policy::Parts& secret = from.party->other_operations.request.encrypted_parts;
  EXPECT_EQ(wire.find("confidential") == std::string::npos, secret.body || body.empty());
  EXPECT_EQ(wire.find("p-i-n") == std::string::npos, !secret.headers.empty());

  for (const char* name : {"MessageNumber", "Action", "CipherValue", "SignatureValue", "Nonce"}) {
    const std::size_t at = text_of_first(wire, name);
    Exchange copy = to;
    if (at == std::string::npos) continue;
    EXPECT_NE(cause_of(ends.receive(copy, changed_at(wire, at))), "") << name;
  }
  const auto verified = ends.receive(to, wire);
  ASSERT_EQ(cause_of(verified), "") << wire;
  const std::string_view plain = verified->envelope.view();
  const soap::Span content = scan(plain).body().content();
  EXPECT_EQ(plain.substr(content.begin, content.size()), body);
  EXPECT_THAT(plain, HasSubstr("p-i-n"));
  EXPECT_THAT(plain, Not(HasSubstr("Signature")));
}

TEST(RoundTrip, ARequestAndItsResponseArriveIntactUnderAnyPolicy) {
  for (unsigned seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    Ends ends = ends_of(any_party(dice));
    const auto version = dice.one_of({soap::Version::v1_1, soap::Version::v1_2});
    const auto any_body = [&] {
      return dice.one_of<std::string_view>(
          {order, "", "<a:x b='&#10;'>confidential é&#13;<![CDATA[<]]><!-- c --></a:x> <y/>"});
    };
    pass(ends, ends.initiator, ends.recipient, any_body(), version);
    pass(ends, ends.recipient, ends.initiator, any_body(), version);
  }
}

TEST(RoundTrip, OnlyTheIdsThatAreSentMustDiffer) {
  Ends ends = ends_of(party_of("signed"));
  const auto block = [](std::string_view name, std::string_view ns) {
    return fmt::format(R"(<{} xmlns="{}" Id="same"/>)", name, ns);
  };
  const std::string replaced = block("Security", soap::ns::wsse);
  const std::string kept = block("Pin", "urn:h");
  const std::string wire =
      ends.send(ends.initiator, envelope_with(order, replaced + replaced + kept));
  EXPECT_EQ(cause_of(ends.receive(ends.recipient, wire)), "");
  EXPECT_THAT([&] { ends.send(ends.initiator, envelope_with(order, kept + kept)); },
              testing::ThrowsMessage<Refusal>(HasSubstr("have the Id 'same'")));
}

TEST(RoundTrip, NoTwoTransmissionsOfAMessageHaveOneSignature) {
  for (const char* preset : {"signed", "message-anonymous"}) {
    const auto signature = [&] {
      Ends ends = ends_of(party_of(preset));
      return ends.receive(ends.recipient, ends.send(ends.initiator, envelope_with(order)))
          ->signature;
    };
    const std::string first = signature();
    EXPECT_NE(first, signature()) << preset;
  }
}

TEST(RoundTrip, AResponseMustConfirmTheSignaturesOfItsOwnRequest) {
  Party party = party_of("signed");
  party.protection.signature_confirmation = true;
  Ends ends = ends_of(party);
  Exchange other = ends.initiator;
  ends.send(other, envelope_with(order));
  ASSERT_TRUE(ends.receive(ends.recipient, ends.send(ends.initiator, envelope_with(order))));

  const std::string response = ends.send(ends.recipient, envelope_with(order));
  EXPECT_THAT(cause_of(ends.receive(other, response)), HasSubstr("does not confirm"));
  EXPECT_EQ(cause_of(ends.receive(ends.initiator, response)), "");
}

TEST(RoundTrip, BothSidesComputeOneKeyAndARenewalKeepsTheIdentifier) {
  for (const auto generation : {policy::Generation::v2005, policy::Generation::v2007}) {
    const Party party = party_of("message-anonymous", true, generation);
    Context issued;
    ContextPtr held;
    for (const Ask ask : {Ask::issue, Ask::renew}) {
      const TokenRequest request(ask, party.protection, held);
      const auto answer =
          issue(Bytes(envelope_with(request.body())), generation, issued, Ends::lifetime, {});
      ASSERT_TRUE(answer);
      const auto read = request.context_issued_in(Bytes(envelope_with(*answer)), {});
      ASSERT_TRUE(read);
      EXPECT_EQ(read->identifier, held ? held->identifier : issued.identifier);
      EXPECT_EQ(read->keys.front().bytes, issued.keys.front().bytes);
      EXPECT_EQ(read->keys.front().instance.empty(), ask == Ask::issue);
      EXPECT_EQ(read->renew_at, Instant(Ends::lifetime * 3 / 5));
      held = std::make_shared<const Context>(*read);
      EXPECT_EQ(to_text(*context_in(to_text(*held))), to_text(*held));
    }
    EXPECT_NE(held->keys.front().bytes, held->keys.back().bytes);
  }
}

}  // namespace
}  // namespace rmproxy::wss
