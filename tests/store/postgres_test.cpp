// These need a server, and empty its schema. test_postgres_store.py starts one for them.
#include "store/audit/search.h"
#include "store/postgres/audit_archive.h"
#include "store/postgres/connection.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <thread>

#include "store/going_back.h"
#include "store/postgres/schema.h"
#include "store/shared_database.h"
#include "store/sqlite/database.h"
#include "tests/store/contract.h"
#include "tests/store/samples.h"

namespace rmproxy::store::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr Duration long_lease{60'000};
constexpr const char* no_server = "RMPROXY_TEST_POSTGRES is not set";

// The URL of an empty store, or nothing.
std::string emptied_server() {
  const char* url = std::getenv("RMPROXY_TEST_POSTGRES");  // NOLINT(concurrency-mt-unsafe)
  if (url == nullptr) return {};
  postgres::Connection(url, long_lease).execute("DROP SCHEMA IF EXISTS rmproxy CASCADE");
  return url;
}

std::unique_ptr<SharedDatabase> connect(const Enrolment& enrolment) {
  auto opened = open_postgres(enrolment);
  if (!opened) throw Failure(opened.error().message);
  return std::move(*opened);
}

// A cluster of one, which holds every endpoint that the contract's records name.
class PostgresBackend final : public Backend {
  Database* open() override {
    if (url_.empty()) {
      [] { GTEST_SKIP() << no_server; }();
      return nullptr;
    }
    if (database_) database_->leave();
    database_ = connect({url_, long_lease});
    return database_.get();
  }

  Snapshot load(Database& /*database*/) override {
    database_->load();
    return database_->take({"orders", "endpoint 'é\"\\ %s ?1\n"});
  }

  std::string url_ = emptied_server();
  std::unique_ptr<SharedDatabase> database_;
};

INSTANTIATE_TEST_SUITE_P(Postgres, Contract, ::testing::Values(make_backend<PostgresBackend>));

class PostgresNodes : public ::testing::Test {
 protected:
  struct Node {
    std::unique_ptr<SharedDatabase> database;
    Epoch epoch{};

    Commit::Outcome commit(const std::vector<Write>& writes) const {
      return database->commit(epoch, writes).outcome;
    }
  };

  void SetUp() override {
    if (url.empty()) GTEST_SKIP() << no_server;
  }

  Node enrol(Epoch replacing = {}) const {
    Node node{connect({url, long_lease, replacing})};
    node.epoch = node.database->load().epoch;
    return node;
  }

  Roster renew(const Node& node) const {
    return Heartbeat::open({url, long_lease}, node.epoch)->renew({.epoch = node.epoch});
  }

  void expire(const Node& node) const {
    postgres::Connection(url, long_lease)
        .query("UPDATE rmproxy.nodes SET expires_at = now() WHERE epoch = ?1")
        .bind(node.epoch)
        .step();
  }

  static std::int64_t first_id(const Snapshot& snapshot) {
    return std::stoll(snapshot.facts.at("reserved_ids"));
  }

  const std::string url = emptied_server();
};

TEST_F(PostgresNodes, AnEndpointHasOneHolderUntilItIsGivenUp) {
  const Node first = enrol();
  const Node second = enrol();
  const std::int64_t earlier_ids = first_id(first.database->take({"orders"}));
  first.commit({shared(delivery_of(1, -1, State::delivered))});

  EXPECT_THAT(second.database->take({"orders", "other"}).counts, IsEmpty());
  EXPECT_THAT(second.database->held(), ElementsAre("other"));
  EXPECT_FALSE(second.database->delivery(DeliveryId{1}));
  EXPECT_THAT(second.database->retention_rows({.queue = QueueId::history}), IsEmpty());
  EXPECT_EQ(second.database->endpoint_of(DeliveryId{1}), "orders");

  first.database->give_up({"orders"});
  const Snapshot taken = second.database->take({"orders"});
  EXPECT_EQ(taken.queues.at(QueueId::history).count, 1U);
  EXPECT_GT(first_id(taken), earlier_ids);
  EXPECT_EQ(second.database->retention_rows({.queue = QueueId::history}).size(), 1U);
}

TEST_F(PostgresNodes, TheAuditTrailIsReadInStretchesAndPrunedByAgeAndSize) {
  std::vector<Write> blocks;
  for (std::int64_t id = 1; id <= 2500; ++id) {
    blocks.emplace_back(AuditBlock{.id = AuditBlockId{id},
                                   .begun_at = Instant(Duration(1 + id / 3)),
                                   .entries = std::string(872, 'x')});
  }
  enrol().commit(blocks);
  const auto archive = audit::open_table(url);
  const auto count = [&] {
    int seen = 0;
    audit::for_each_block(*archive, [&](const AuditBlock&) { ++seen; });
    return seen;
  };
  EXPECT_EQ(count(), 2500);
  EXPECT_FALSE(archive->prune(Instant(Duration(101)), 1 << 30));
  EXPECT_EQ(count(), 2201);
  EXPECT_TRUE(archive->prune(Instant(Duration(101)), 11'000));
  EXPECT_EQ(count(), 11);
}

TEST_F(PostgresNodes, SecurityRecordsGoWithTheirEndpoint) {
  const Node first = enrol();
  const Node second = enrol();
  first.database->take({"orders", "other"});
  first.commit({SecurityRecord{"moves", "orders"}, SecurityRecord{"stays", "other"}});
  EXPECT_THAT(second.database->take({"orders"}).security, IsEmpty());

  first.database->give_up({"orders"});
  EXPECT_THAT(second.database->take({"orders"}).security,
              ElementsAre(::testing::Field(&SecurityRecord::id, "moves")));
}

TEST_F(PostgresNodes, SecurityRecordsComeAlongFromSqlite) {
  const TemporaryFolder folder;
  {
    const auto single = std::move(*open_sqlite(*Folder::open(folder.path())));
    single->commit(single->load().epoch, {SecurityRecord{"sequence 7", "orders", "key", never}});
  }
  ASSERT_TRUE(migrate_to_postgres(folder.path(), url));
  EXPECT_THAT(enrol().database->take({"orders"}).security,
              ElementsAre(::testing::Field(&SecurityRecord::value, "key")));
}

TEST_F(PostgresNodes, AnEvictedNodeCannotWrite) {
  const Node evicted = enrol();
  const Node other = enrol();
  // So that the eviction leaves its connection alone, and only the fence can stop it.
  postgres::Connection(url, long_lease)
      .query("DELETE FROM rmproxy.nodes WHERE epoch = ?1")
      .bind(evicted.epoch)
      .step();
  EXPECT_EQ(evicted.commit({message_of(1)}), Commit::Outcome::rejected);
  EXPECT_EQ(other.database->message(MessageId{1}), nullptr);
}

TEST_F(PostgresNodes, ANodeThatFrozeInsideABatchIsEvictedAllTheSame) {
  const Node frozen = enrol();
  const Node other = enrol();
  frozen.database->take({"orders"});
  postgres::Connection batch(url, long_lease);
  batch.execute("SET search_path = rmproxy; " + postgres::session_name_sql(frozen.epoch));
  batch.execute("BEGIN; INSERT INTO facts VALUES ('late', 'write')");
  batch.query("SELECT fence(?1)").bind(frozen.epoch).step();
  EXPECT_EQ(renew(other).holders.at("orders"), frozen.epoch);

  expire(frozen);
  for (int tries = 0; tries < 500 && renew(other).holders.at("orders") != Epoch{}; ++tries) {
    std::this_thread::sleep_for(Duration(10));
  }
  EXPECT_FALSE(other.database->take({"orders"}).facts.contains("late"));
  EXPECT_THAT(other.database->held(), ElementsAre("orders"));
  EXPECT_THROW(batch.execute("COMMIT"), Failure);
}

TEST_F(PostgresNodes, ANodeThatEnrolsAgainNeedNotWaitForItsOldLease) {
  const Node before = enrol();
  const Node after = enrol(before.epoch);
  const Roster roster = renew(after);
  ASSERT_EQ(roster.members.size(), 1U);
  EXPECT_EQ(roster.members[0].epoch, after.epoch);
}

TEST_F(PostgresNodes, ARangeOfIdsNeverStartsBehindTheClock) {
  const Instant before = std::chrono::floor<Duration>(std::chrono::system_clock::now());
  EXPECT_GE(first_id(enrol().database->take({})), id_floor(before));
}

TEST_F(PostgresNodes, IdsOutsideANodesRangesAreRejected) {
  const Node node = enrol();
  const std::int64_t first = first_id(node.database->take({}));
  const std::int64_t others = first_id(enrol().database->take({}));
  const auto use_up_to = [&](std::int64_t id) {
    return node.commit({Fact{"reserved_ids", std::to_string(id)}});
  };
  EXPECT_EQ(use_up_to(first + 10'000), Commit::Outcome::committed);
  EXPECT_FALSE(node.database->is_short_of_ids());
  EXPECT_EQ(use_up_to(first + 3'000'000), Commit::Outcome::committed);
  EXPECT_TRUE(node.database->is_short_of_ids());
  node.database->take({});
  EXPECT_FALSE(node.database->is_short_of_ids());
  EXPECT_EQ(use_up_to(others + 10'000), Commit::Outcome::rejected);
}

}  // namespace
}  // namespace rmproxy::store::testing
