// Which security context a sequence answers to, and which a request of ours belongs to.
#include "proxy/core/core.h"
#include "tests/proxy/core/fixture.h"

namespace rmproxy::core {
namespace {

struct SecuredCore : testing::Test {
  static constexpr const char* callback = "http://127.0.0.1:1/back";

  SecuredCore() {
    orders->name = "orders";
    orders->target = std::make_shared<const Url>(*Url::parse("http://orders.test/"));
    orders->accept = Accept::either;
    orders->exchange = Exchange::one_way;
    orders->allow_callbacks = {*Url::parse(callback)};
    // The core asks only whether there is one.
    orders->security = {std::make_shared<int>(), reinterpret_cast<const wss::Party*>(&shell)};
  }

  void start() {
    core.emplace(shell, Settings{.public_url = "http://proxy.test", .endpoints = {orders}},
                 database.load());
  }
  void commit() {
    for (core->run(); core->pending_work() > 0; core->run()) {
      ASSERT_EQ(perform(database, core->seal()).outcome, store::Commit::Outcome::committed);
      core->on_committed();
    }
  }
  void answer(Answer given) {
    core->on_answer(shell.ids.back(), std::move(given));
    commit();
  }

  const Outgoing& take(Arrival arrival) {
    const ExchangeId exchange{shell.responses.size() + 1};
    arrival.exchange = exchange;
    arrival.endpoint = "orders";
    arrival.decoded.message.payload = soap::make_payload(soap::Version::v1_2, "<a/>");
    core->on_arrival(std::move(arrival));
    commit();
    return shell.responses.at(exchange);
  }
  const Outgoing& ask(const std::string& context, rm::Content content,
                      const std::string& reply_to = {}) {
    content.version = rm::Version::v1_1;
    Arrival arrival{.peer = {.name = "alice", .context = context},
                    .decoded = {.content = std::move(content)}};
    if (!reply_to.empty()) arrival.decoded.message.addressing.reply_to = {reply_to};
    return take(std::move(arrival));
  }
  std::string create(const std::string& context, const std::string& address = {}) {
    const rm::CreateSequence request{.acks_to = {address},
                                     .offer = rm::Offer{"urn:offered", {{address}}},
                                     .uses_str = !context.empty()};
    return std::get<rm::CreateSequenceResponse>(ask(context, {.body = request}).content.body)
        .identifier;
  }
  static bool is_unknown(const Outgoing& response) { return says(response, "UnknownSequence"); }

  FakeShell shell;
  store::MemoryDatabase database;
  std::shared_ptr<EndpointSettings> orders = std::make_shared<EndpointSettings>();
  std::optional<Core> core;
};

TEST_F(SecuredCore, ASequenceCanBeTiedToATokenOnlyUnderAContext) {
  start();
  EXPECT_TRUE(says(ask("", {.body = rm::CreateSequence{.uses_str = true}}), "UsesSequenceSTR"));
  EXPECT_FALSE(create("mine").empty());
}

TEST_F(SecuredCore, ASequenceAndItsOfferedOneAreKnownOnlyToTheirContextEvenAfterARestart) {
  start();
  const std::string sequence = create("mine", callback);
  start();
  const std::vector<rm::Content> deeds{
      {.sequence = {{sequence, 1}}},
      {.ack_requests = {sequence}, .body = rm::HeadersOnly{}},
      {.acknowledgements = {{"urn:offered"}}, .body = rm::HeadersOnly{}},
      {.body = rm::CloseSequence{"urn:offered"}},
      {.body = rm::CloseSequence{sequence}},
      {.body = rm::TerminateSequence{sequence}}};
  for (const rm::Content& deed : deeds) {
    EXPECT_TRUE(is_unknown(ask("other", deed)));
    EXPECT_TRUE(is_unknown(ask("", deed)));
    EXPECT_FALSE(is_unknown(ask("mine", deed)));
  }
}

TEST_F(SecuredCore, AFaultUnderAnotherContextEndsNoSequence) {
  start();
  const std::string sequence = create("mine");
  for (const std::string& named : Texts{sequence, "urn:offered"}) {
    ask("other", {.fault = {{rm::FaultKind::sequence_terminated, named}}});
  }
  EXPECT_FALSE(is_unknown(ask("mine", {.sequence = {{sequence, 1}}})));
}

TEST_F(SecuredCore, AnOfferMarksARepeatOnlyWithinItsContext) {
  start();
  const std::string unbound = create("", callback);
  const std::string mine = create("mine", callback);
  EXPECT_NE(mine, unbound);
  EXPECT_NE(create("other", callback), mine);
  EXPECT_EQ(create("mine", callback), mine);
  EXPECT_EQ(create("", callback), unbound);
}

TEST_F(SecuredCore, APollTakesNothingOfAnotherContext) {
  start();
  const std::string mailbox = std::string(soap::mailbox_prefix) + "1";
  ask("mine", {.body = rm::CreateSequence{{mailbox}}}, mailbox);
  EXPECT_EQ(ask("other", {.body = rm::MakeConnection{mailbox}}).kind, Outgoing::Kind::receipt);
  EXPECT_EQ(ask("mine", {.body = rm::MakeConnection{mailbox}}).kind, Outgoing::Kind::control);
}

TEST_F(SecuredCore, WhatGoesToACallersAddressNamesThatCallerAndItsContext) {
  start();
  ask("first", {.body = rm::CreateSequence{}}, callback);
  ASSERT_EQ(shell.sent.size(), 1U);
  EXPECT_EQ(shell.sent[0].context, "first");

  ask("second", {.ack_requests = {create("second", callback)}, .body = rm::HeadersOnly{}});
  ASSERT_EQ(shell.sent.size(), 2U);
  EXPECT_EQ(shell.sent[1].context, "second");
  EXPECT_EQ(shell.callers, (Texts{"name:alice", "name:alice"}));
  EXPECT_EQ(database.all<store::Outbound>().begin()->second.context, "second");
}

TEST_F(SecuredCore, APlainHopBelongsToItsCallerAndGoesToNoCallersAddress) {
  start();
  take({.peer = {.name = "alice"}});
  EXPECT_EQ(shell.sent.at(0).context, "caller name:alice");
  EXPECT_EQ(shell.callers, Texts{""});
}

TEST_F(SecuredCore, AllOfASequenceToTheTargetBelongsToThatSequence) {
  orders->send = Send::reliable;
  orders->exchange = Exchange::request_reply;
  start();
  core->on_arrival({.exchange = ExchangeId{1},
                    .endpoint = "orders",
                    .decoded = {{.payload = soap::make_payload(soap::Version::v1_2, "<a/>")}}});
  commit();
  answer({.decoded = Decoded{.content = {.body = rm::CreateSequenceResponse{
                                             .identifier = "urn:s", .accept = {{callback}}}}}});
  rm::Acknowledgement too_much{"urn:s"};
  too_much.ranges.add({1, 9});
  answer({.decoded = Decoded{.content = {.acknowledgements = {too_much}}}});

  const SequenceId id = database.all<store::Outbound>().begin()->first;
  const std::string name = "sequence " + std::to_string(static_cast<std::int64_t>(id));
  ASSERT_GE(shell.sent.size(), 3U);
  for (const Outgoing& sent : shell.sent) EXPECT_EQ(sent.context, name);
  EXPECT_EQ(database.all<store::Inbound>().begin()->second.context, name);
}

TEST_F(SecuredCore, AnEndpointWithoutSecurityNamesNoContext) {
  orders->security.reset();
  start();
  take({.peer = {.name = "alice"}});
  EXPECT_EQ(shell.sent.at(0).context, "");
}

TEST_F(SecuredCore, AnEffectFollowsTheCommitAndIsDroppedWithTheCore) {
  int effects = 0;
  start();
  core->record({store::SecurityRecord{"first", "orders"}});
  core->after_commit([&] { ++effects; });
  EXPECT_EQ(effects, 0);
  commit();
  EXPECT_EQ(effects, 1);

  core->record({store::SecurityRecord{"second", "orders"}});
  core->after_commit([&] { ++effects; });
  start();
  commit();
  EXPECT_EQ(effects, 1);
}

}  // namespace
}  // namespace rmproxy::core
