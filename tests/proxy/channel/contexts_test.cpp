#include "proxy/channel/contexts.h"

#include "proxy/channel/conversation.h"
#include "proxy/channel/replays.h"
#include "tests/proxy/channel/fixture.h"

namespace rmproxy::channel {
namespace {

using std::chrono::minutes;

class Remembering : public testing::Test {
 protected:
  static bool owns_all(const std::string& /*endpoint*/) { return true; }

  static wss::ContextPtr issued_to(const std::string& caller) {
    return std::make_shared<const wss::Context>(
        wss::Context{.identifier = "urn:issued",
                     .keys = {{"", std::string("k;\0y", 4), noon}},
                     .caller = caller});
  }

  // What the store holds once it has taken every write.
  std::vector<store::SecurityRecord> stored() {
    for (const store::Write& write : unsaved_.take()) {
      if (const auto* record = std::get_if<store::SecurityRecord>(&write)) {
        records_[record->id] = *record;
      } else {
        records_.erase(std::get<store::Erase<store::SecurityRecord>>(write).id);
      }
    }
    std::vector<store::SecurityRecord> all;
    all.reserve(records_.size());
    for (const auto& [id, record] : records_) all.push_back(record);
    return all;
  }

  Unsaved unsaved_;
  Contexts contexts_{unsaved_};

 private:
  std::map<std::string, store::SecurityRecord> records_;
};

using ContextsKept = Remembering;

TEST_F(ContextsKept, ComeBackFromTheStoreUnlessDropped) {
  contexts_.keep("orders", "a name", issued_to("ann"), noon);
  contexts_.keep("orders", "dropped", issued_to("bob"), noon);
  contexts_.drop("orders", "dropped");

  Contexts restored(unsaved_);
  restored.restore(stored(), true);
  ASSERT_TRUE(restored.named("orders", "a name"));
  EXPECT_EQ(restored.named("orders", "a name")->keys.at(0).bytes, issued_to("")->keys.at(0).bytes);
  EXPECT_TRUE(restored.last_used_by("orders", "ann"));
  EXPECT_FALSE(restored.named("orders", "dropped"));
  EXPECT_FALSE(restored.named("other", "a name"));
  EXPECT_FALSE(restored.held_with("orders", "urn:issued"));
}

TEST_F(ContextsKept, ExpireEachAtItsOwnTime) {
  contexts_.keep("orders", "early", issued_to("ann"), noon);
  contexts_.keep("orders", "late", issued_to("ann"), noon + minutes(2));
  contexts_.expire(noon + minutes(1), owns_all);
  EXPECT_FALSE(contexts_.named("orders", "early"));
  EXPECT_TRUE(contexts_.named("orders", "late"));
  EXPECT_EQ(stored().size(), 1U);
  contexts_.expire(noon + minutes(3), owns_all);
  EXPECT_TRUE(stored().empty());
}

TEST_F(ContextsKept, AreLeftInTheStoreForAnEndpointsNewOwner) {
  contexts_.keep("orders", "name", issued_to("ann"), noon);
  contexts_.expire(noon + minutes(1), [](const std::string&) { return false; });
  EXPECT_FALSE(contexts_.named("orders", "name"));
  EXPECT_EQ(stored().size(), 1U);
}

TEST_F(ContextsKept, GiveWayAtTheCapOnlyIfTheyAreThatCallersAndLongUnused) {
  const wss::ContextPtr anns = issued_to("ann");
  contexts_.keep("orders", "bob's", issued_to("bob"), noon);
  for (std::size_t n = 0; n < Contexts::max_per_caller; ++n)
    contexts_.keep("orders", std::to_string(n), anns, noon);
  ASSERT_TRUE(contexts_.named("orders", "0"));
  contexts_.keep("orders", "newest", anns, noon);

  EXPECT_FALSE(contexts_.named("orders", "1"));
  for (const char* name : {"0", "newest", "bob's"}) EXPECT_TRUE(contexts_.named("orders", name));
  EXPECT_LT(stored().size(), Contexts::max_per_caller);
}

using ReplaysKept = Remembering;

TEST_F(ReplaysKept, AreKnownAfterARestartIfTheyCouldDoHarm) {
  const security::NonceUse harmful{.user = "ann", .nonce = "a;b", .good_until = noon + minutes(5)};
  const security::NonceUse harmless{.user = "ann", .nonce = "c", .good_until = noon + minutes(5)};
  Replays replays(unsaved_);
  EXPECT_FALSE(replays.check("orders", harmful, true, noon));
  EXPECT_FALSE(replays.check("orders", harmless, false, noon));
  EXPECT_TRUE(replays.check("orders", harmless, false, noon));

  Replays restored(unsaved_);
  for (const store::SecurityRecord& record : stored()) restored.restore(record);
  restored.expire(noon + minutes(5), owns_all);
  EXPECT_TRUE(restored.check("orders", harmful, true, noon + minutes(5)));
  EXPECT_EQ(stored().size(), 1U);
  restored.expire(noon + minutes(6), owns_all);
  EXPECT_TRUE(stored().empty());
}

class Conversations : public Remembering {
 protected:
  Conversation next() { return {contexts_, "orders", "name", party_}; }

  // For ten minutes.
  void grant(Conversation& conversation, Instant now) {
    if (conversation.request()->ask() == wss::Ask::issue) theirs_ = {};
    const auto body = wss::issue(Bytes(envelope_of(conversation.request()->body())),
                                 party_.protection.generation, theirs_, minutes(10), now);
    ASSERT_TRUE(conversation.on_granted(decoded_from(envelope_of(*body)).message, now));
  }

  void establish() {
    Conversation first = next();
    ASSERT_FALSE(first.must_wait(noon, {}));
    grant(first, noon);
  }

  wss::Party party_;
  wss::Context theirs_;
};

TEST_F(Conversations, OneAsksAndTheOthersWaitForItsContext) {
  Conversation leader = next();
  Conversation follower = next();
  int resumed = 0;
  ASSERT_FALSE(leader.must_wait(noon, {}));
  ASSERT_TRUE(follower.must_wait(noon, [&] { ++resumed; }));
  grant(leader, noon);

  EXPECT_EQ(resumed, 1);
  EXPECT_FALSE(follower.must_wait(noon, {}));
  EXPECT_FALSE(follower.request());
  EXPECT_EQ(follower.key().bytes, theirs_.keys.front().bytes);
}

TEST_F(Conversations, ThoseWhoWaitLearnThatTheAttemptWasAbandoned) {
  Conversation follower = next();
  int resumed = 0;
  {
    Conversation leader = next();
    ASSERT_FALSE(leader.must_wait(noon, {}));
    ASSERT_TRUE(follower.must_wait(noon, [&] { ++resumed; }));
  }
  EXPECT_EQ(resumed, 1);
  EXPECT_FALSE(follower.must_wait(noon, {}));
  EXPECT_FALSE(follower.context());
  EXPECT_TRUE(has(follower.failure().cause, "abandoned"));
}

TEST_F(Conversations, ARenewalInGoodTimeHoldsNobodyUpEvenIfItFails) {
  establish();
  Conversation renewer = next();
  Conversation other = next();
  ASSERT_FALSE(renewer.must_wait(noon + minutes(7), {}));
  ASSERT_TRUE(renewer.request());
  EXPECT_EQ(renewer.request()->ask(), wss::Ask::renew);
  EXPECT_FALSE(other.must_wait(noon + minutes(7), {}));
  EXPECT_TRUE(other.context() && !other.request());

  EXPECT_TRUE(renewer.on_failed({"no answer"}, noon + minutes(7)));
  EXPECT_TRUE(renewer.context() && !renewer.request());
}

TEST_F(Conversations, AnExpiredContextThatIsNotRenewedIsReplaced) {
  establish();
  const std::string old = theirs_.identifier;
  const Instant later = noon + minutes(11);
  Conversation late = next();
  ASSERT_FALSE(late.must_wait(later, {}));
  ASSERT_TRUE(late.on_failed({"refused", true, true}, later));
  ASSERT_TRUE(late.request());
  grant(late, later);
  EXPECT_NE(contexts_.named("orders", "name")->identifier, old);
}

TEST_F(Conversations, AForgedRefusalCostsNoContextUntilAnotherIsGranted) {
  establish();
  Conversation refused = next();
  ASSERT_FALSE(refused.must_wait(noon, {}));
  ASSERT_TRUE(refused.remedy({}, true));
  ASSERT_FALSE(refused.must_wait(noon, {}));
  EXPECT_FALSE(refused.on_failed({"refused", true, true}, noon));
  EXPECT_FALSE(refused.remedy({}, true));
  EXPECT_EQ(contexts_.named("orders", "name")->identifier, theirs_.identifier);
}

}  // namespace
}  // namespace rmproxy::channel
