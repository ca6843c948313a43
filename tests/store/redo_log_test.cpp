// What the redo log adds to SQLite: rows that no table has yet, and a crash that leaves them so.
#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "store/inspection.h"
#include "store/sqlite/connection.h"
#include "store/sqlite/database.h"
#include "tests/store/memory_database.h"
#include "tests/store/samples.h"

namespace rmproxy::store::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class Redo : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(open(), ""); }

  // Why it cannot be opened, or nothing.
  std::string open() {
    Result<std::unique_ptr<Database>> opened = open_sqlite(folder_, {.max_redo_size = redo_size});
    if (!opened) return opened.error().message;
    database = std::move(*opened);
    snapshot = database->load();
    return {};
  }

  // Leaves the files as a kill would.
  void crash() {
    const TemporaryFolder image;
    const fs::path place = folder_->database_file().parent_path();
    fs::copy(place, image.path());
    database.reset();
    fs::copy(image.path(), place,
             fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  }

  void commit(const std::vector<Write>& writes) {
    const Commit result = database->commit(snapshot.epoch, writes);
    ASSERT_EQ(result.outcome, Commit::Outcome::committed) << result.cause;
  }

  void commit_three_messages() {
    for (const std::int64_t id : {1, 2, 3}) {
      commit({message_of(id, "number " + std::to_string(id)), shared(delivery_of(id))});
    }
  }

  // Writes `bytes` over the log, from the start of the block that holds `text` or from the text.
  void damage_log(std::string_view text, const std::string& bytes, bool from_block_start) {
    std::fstream file(log_file(), std::ios::in | std::ios::out | std::ios::binary);
    const std::size_t at = std::string(std::istreambuf_iterator<char>(file), {}).find(text);
    ASSERT_NE(at, std::string::npos);
    file.seekp(static_cast<std::streamoff>(from_block_start ? at - at % 4096 : at)) << bytes;
  }

  fs::path database_file() const { return folder_->database_file(); }
  fs::path log_file() const { return database_file().string() + "-redo"; }

  std::uint64_t redo_size = 256 << 10;
  std::unique_ptr<Database> database;
  Snapshot snapshot;

  void TearDown() override { database.reset(); }

 private:
  TemporaryFolder place_;
  std::shared_ptr<Folder> folder_ = *Folder::open(place_.path());
};

TEST_F(Redo, AMessageThatIsSoonForgottenNeverReachesTheTables) {
  for (std::int64_t id = 1; id <= 500; ++id) {
    commit({message_of(id, "short-lived"), shared(delivery_of(id)),
            delivery_of(id - 1, -1, State::delivered).progress, Erase<Message>{MessageId{id - 9}},
            Erase<Progress>{DeliveryId{id - 9}}});
  }
  EXPECT_LT(fs::file_size(log_file()), redo_size + (1 << 20));
  std::ifstream wal(database_file().string() + "-wal", std::ios::binary);
  const std::string pages(std::istreambuf_iterator<char>(wal), {});
  EXPECT_THAT(pages, HasSubstr("epoch"));
  EXPECT_EQ(pages.find("short-lived"), std::string::npos);
}

TEST_F(Redo, AQuietStoreMovesEverythingToItsTablesAndGivesTheLogsSpaceBack) {
  commit({message_of(1, std::string(4 << 20, 'x')), shared(delivery_of(1))});
  ASSERT_GT(fs::file_size(log_file()), 4U << 20);
  database->shrink();
  EXPECT_EQ(fs::file_size(log_file()), 4096U);
  commit({message_of(2)});
  crash();
  ASSERT_EQ(open(), "");
  EXPECT_TRUE(database->message(MessageId{1}) && database->message(MessageId{2}));
}

TEST_F(Redo, ADamagedBodyInTheLogCostsOnlyThatMessage) {
  commit_three_messages();
  crash();
  damage_log("number 2", "N", false);
  ASSERT_EQ(open(), "");
  EXPECT_EQ(database->message(MessageId{2}), nullptr);
  EXPECT_TRUE(database->delivery(DeliveryId{2}) && database->message(MessageId{3}));
}

TEST_F(Redo, AWipedRecordIsReportedAndNotTakenForTheEnd) {
  commit_three_messages();
  crash();
  damage_log("number 2", std::string(4096, '\0'), true);
  EXPECT_THAT(open(), HasSubstr("records are missing from its redo log"));
}

TEST_F(Redo, AStoreThatWasCopiedWithoutItsLogSaysSo) {
  commit_three_messages();
  crash();
  fs::remove(log_file());
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_THAT(open(), HasSubstr("copy the whole folder"));
  }
}

TEST_F(Redo, ADamagedIdInTheLogIsReportedAndErasesNoOtherRow) {
  constexpr std::int64_t spelling_abcdefgh = 0x6867666564636261;
  commit({Erase<Message>{MessageId{spelling_abcdefgh}}});
  commit_three_messages();
  crash();
  damage_log("abcdefgh", std::string("\1\0\0\0\0\0\0\0", 8), false);
  EXPECT_THAT(open(), HasSubstr("its redo log is damaged"));
}

TEST_F(Redo, ARowThatHasReachedItsTableIsNotReplacedByADamagedEntry) {
  commit_three_messages();
  database->message(MessageId{2});
  commit(std::vector<Write>(40, Fact{"busy", "so that shrink() only makes a checkpoint"}));
  database->shrink();
  crash();
  damage_log("number 2", "N", false);
  ASSERT_EQ(open(), "");
  EXPECT_NE(database->message(MessageId{2}), nullptr);
}

TEST_F(Redo, TheLogIsRunWithTheStatementsThatItWasWrittenUnder) {
  commit({Fact{"name", "value"}});
  crash();
  sqlite::Connection(database_file(), nullptr)
      .execute(
          "UPDATE redo_statements SET sql = replace(sql, '?2, ?3)', '''old '' || ?2, ?3 * 0)') "
          "WHERE sql LIKE 'INSERT INTO facts%'");
  ASSERT_EQ(open(), "");
  EXPECT_EQ(snapshot.facts.at("name"), "old value");
}

TEST_F(Redo, ABackupHoldsWhatWasOnlyInTheLogAndWhatCameWhileItWasMade) {
  std::int64_t last = 0;
  const auto add = [&](int count) {
    std::vector<Write> writes;
    while (count-- > 0) {
      writes.emplace_back(message_of(++last, std::string(999, 'x')));
      writes.push_back(shared(delivery_of(last)));
    }
    commit(writes);
  };
  database.reset();
  redo_size = 64 << 20;
  ASSERT_EQ(open(), "");
  for (int batch = 0; batch < 100; ++batch) add(50);

  const TemporaryFolder place;
  const std::shared_ptr<Folder> copy = *Folder::open(place.path());
  database->inspection().begin_backup(copy->database_file());
  while (!database->inspection().continue_backup().finished) add(50);
  const std::int64_t copied = last;
  add(1);
  fs::copy(log_file(), place.path());  // As if it had been put beside a crashed store's log.

  const std::unique_ptr<Database> restored = std::move(*open_sqlite(copy));
  EXPECT_EQ(restored->load().queues.at(QueueId{1}).count, static_cast<std::uint64_t>(copied));
  EXPECT_THAT(restored->inspection().find_damage(),
              ::testing::Each(HasSubstr("its lane is missing")));
}

// Gives the store and a plain model the same random writes, and compares what they then say.
class RedoBesideAModel : public Redo, public ::testing::WithParamInterface<unsigned> {
 protected:
  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(chance_()) % bound; }
  std::int64_t recent_id() { return std::max<std::int64_t>(1, last_id_ - below(60)); }
  std::int64_t any_queue() { return below(5) - 2; }

  void add_write(std::vector<Write>& writes) {
    const std::int64_t id = recent_id();
    Progress moved = delivery_of(id, any_queue(), below(9) == 0 ? State::dead : State{}).progress;
    moved.position = below(last_id_ + 1);
    const SequenceId sequence{below(3) + 1};
    switch (below(9)) {
      case 0:
        return writes.push_back(Placement{DeliveryId{id}, QueueId{any_queue()}});
      case 1:
        writes.push_back(Erase<Progress>{DeliveryId{id}});
        return writes.push_back(Erase<Message>{MessageId{id}});
      case 2:
        writes.push_back(Erase<Progress>{DeliveryId{id}});
        if (id <= last_id_) writes.push_back(shared(delivery_of(id, any_queue())));
        return;
      case 3:
        if (below(4) == 0) return writes.push_back(Erase<InboundProgress>{sequence});
        return writes.push_back(InboundProgress{.id = sequence, .received = std::to_string(id)});
      case 4:
      case 5:
        return writes.push_back(moved);
      default:
        Delivery added = delivery_of(++last_id_, any_queue());
        if (below(6) == 0) added.origin.key = "key";
        writes.push_back(message_of(last_id_, std::string(below(9000), 'x')));
        writes.push_back(shared(added));
    }
  }

  void commit_to_both(const std::vector<Write>& writes) {
    commit(writes);
    model_.commit(model_epoch_, writes);
  }

  static auto summary(const Delivery& row) {
    return std::tuple(row.progress.id, row.progress.state, row.progress.queue,
                      row.progress.position, row.origin.key);
  }
  static auto summary(const RetentionRow& row) {
    return std::tuple(row.id, row.message, row.position);
  }
  template <typename Row>
  static auto summary(const std::vector<Row>& rows) {
    std::vector<decltype(summary(rows[0]))> all;
    all.reserve(rows.size());
    for (const Row& row : rows) all.push_back(summary(row));
    return all;
  }

  void compare_row(std::int64_t id) {
    EXPECT_EQ(summary(database->delivery(DeliveryId{id}).value_or(Delivery{})),
              summary(model_.delivery(DeliveryId{id}).value_or(Delivery{})));
    const auto size = [&](Reader& reader) {
      const auto message = reader.message(MessageId{id});
      return message ? message->tail.size() + 1 : 0;
    };
    EXPECT_EQ(size(*database), size(model_)) << id;
  }

  void compare_a_read() {
    const Span span{QueueId{any_queue()}, below(last_id_ + 1), last_id_ - below(9), 7};
    EXPECT_EQ(summary(database->retention_rows(span)), summary(model_.retention_rows(span)));
    EXPECT_EQ(database->with_key("key"), model_.with_key("key"));
    if (below(9) == 0) compare_row(recent_id());
    if (below(19) != 0) return;
    EXPECT_EQ(summary(database->deliveries(span)), summary(model_.deliveries(span)));
  }

  void compare_all_after_a_crash() {
    crash();
    ASSERT_EQ(open(), "");
    const Snapshot expected = model_.load();
    model_epoch_ = expected.epoch;
    for (std::size_t i = 0; i < 3; ++i) {
      EXPECT_EQ(snapshot.inbound.at(i).second.received, expected.inbound.at(i).second.received);
    }
    for (std::int64_t id = 1; id <= last_id_; ++id) compare_row(id);
  }

 private:
  std::minstd_rand chance_{GetParam()};
  std::int64_t last_id_ = 0;
  MemoryDatabase model_;
  Epoch model_epoch_ = model_.load().epoch;
};

TEST_P(RedoBesideAModel, EveryReadAgreesAcrossLapsQuietSpellsAndCrashes) {
  for (const std::int64_t id : {1, 2, 3}) commit_to_both({shared(Inbound{.id = SequenceId{id}})});
  for (int batch = 1; batch <= 400 && !HasFailure(); ++batch) {
    std::vector<Write> writes;
    for (std::int64_t left = below(12); left >= 0; --left) add_write(writes);
    commit_to_both(writes);
    compare_a_read();
    if (below(30) == 0) database->shrink();
    if (batch % 100 == 0) compare_all_after_a_crash();
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RedoBesideAModel, ::testing::Range(1U, 9U));

TEST_F(Redo, AScanInEitherOrderFindsEachRowOnceWhereverItLies) {
  database.reset();
  redo_size = 64 << 20;
  constexpr std::int64_t count = 5000;
  for (const bool newest_first : {false, true}) {
    ASSERT_EQ(open(), "");
    const std::int64_t base = newest_first ? count : 0;
    std::vector<Write> writes;
    for (std::int64_t id = base + 1; id <= base + count; ++id) {
      Delivery delivery = delivery_of(id);
      if (id % 7 == 0) delivery.origin.key = "key";
      writes.push_back(shared(delivery));
    }
    commit(writes);
    EXPECT_EQ(database->inspection().newest(), DeliveryId{base + count});

    std::int64_t expected = newest_first ? base + count : 1;
    Scan scan{.newest_first = newest_first, .limit = 1500};
    for (std::optional<DeliveryId> next = DeliveryId{}; next;) {
      scan.after = *next;
      const Scanned scanned = database->inspection().scan(scan);
      for (const Delivery& row : scanned.matches) {
        ASSERT_EQ(row.progress.id, DeliveryId{newest_first ? expected-- : expected++});
      }
      next = scanned.next;
    }
    EXPECT_EQ(expected, newest_first ? 0 : count + 1);
    database.reset();
  }
}

}  // namespace
}  // namespace rmproxy::store::testing
