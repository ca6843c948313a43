// The contract on SQLite, and what is particular to it: body files, damage and disk space.
#include <sys/resource.h>

#include <fstream>

#include "store/sqlite/connection.h"
#include "store/sqlite/database.h"
#include "tests/store/contract.h"
#include "tests/store/samples.h"

namespace rmproxy::store::testing {
namespace {

namespace fs = std::filesystem;

struct SqliteBackend : Backend {
  Database* open() override {
    database.reset();
    database = std::move(*open_sqlite(folder));
    return database.get();
  }

  TemporaryFolder place;
  std::shared_ptr<Folder> folder = *Folder::open(place.path());
  std::unique_ptr<Database> database;
};

INSTANTIATE_TEST_SUITE_P(Sqlite, Contract, ::testing::Values(make_backend<SqliteBackend>));

struct Sqlite : ::testing::Test, SqliteBackend {
  Commit::Outcome commit(const std::vector<Write>& writes) {
    return database->commit(epoch, writes).outcome;
  }

  Write in_a_file(std::int64_t id) {
    Message message = *message_of(id);
    message.file = *folder->write_body(message.head, message.tail);
    return shared(std::move(message));
  }

  fs::path only_body() const { return fs::directory_iterator(folder->bodies())->path(); }

  Epoch epoch = open()->load().epoch;
};

TEST_F(Sqlite, KeepsNothingOfABatchThatFails) {
  EXPECT_EQ(commit({message_of(1), message_of(2), message_of(1)}), Commit::Outcome::rejected);
  EXPECT_EQ(open()->message(MessageId{2}), nullptr);
}

TEST_F(Sqlite, ABodyFileLivesAsLongAsItsMessage) {
  commit({in_a_file(1)});
  std::ofstream(folder->bodies() / "orphan") << "left by a crash";
  epoch = open()->load().epoch;
  remove_unclaimed_bodies(*folder, *database);
  EXPECT_EQ(database->message(MessageId{1})->tail.view(), "</body>");
  commit({Erase<Message>{MessageId{1}}});
  EXPECT_TRUE(fs::is_empty(folder->bodies()));
}

TEST_F(Sqlite, ABodyFileThatNoCrashExplainsIsSetAside) {
  std::ofstream(folder->bodies() / "stray") << "from a later copy of the store";
  open()->load();
  remove_unclaimed_bodies(*folder, *database);
  EXPECT_TRUE(fs::exists(place.path() / "unclaimed/stray"));
}

TEST_F(Sqlite, ALackOfDescriptorsIsNotTakenForADamagedBody) {
  commit({in_a_file(1)});
  rlimit usual{};
  ASSERT_EQ(::getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none{0, usual.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &none);
  EXPECT_ANY_THROW(database->message(MessageId{1}));
  ::setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_NE(database->message(MessageId{1}), nullptr);
}

TEST_F(Sqlite, ADamagedBodyFileReadsAsNoMessage) {
  commit({in_a_file(1)});
  const fs::path file = only_body();
  for (const char* content : {"<body></bodY>", "<bo", ""}) {
    std::ofstream(file) << content;
    EXPECT_EQ(database->message(MessageId{1}), nullptr) << content;
  }
  fs::remove(file);
  EXPECT_EQ(database->message(MessageId{1}), nullptr);
}

TEST_F(Sqlite, AMessageWithAnyDamagedColumnReadsAsNone) {
  std::int64_t id = 0;
  for (const std::string column : {"head", "tail", "format", "content_type", "action", "relates_to",
                                   "http_headers", "http_status", "file", "checksum"}) {
    commit({message_of(++id)});
    database.reset();
    sqlite::Connection(folder->database_file(), nullptr)
        .execute("UPDATE messages SET " + column + " = 7");
    epoch = open()->load().epoch;
    EXPECT_EQ(database->message(MessageId{id}), nullptr) << column;
  }
}

TEST_F(Sqlite, AMessageWhosePagesAreWipedReadsAsNoneAndTheOthersAreWhole) {
  commit({message_of(1, std::string(40'000, '#')), message_of(2)});
  database.reset();
  std::fstream file(folder->database_file(), std::ios::in | std::ios::out | std::ios::binary);
  const std::string content(std::istreambuf_iterator<char>(file), {});
  const std::size_t page = content.find(std::string(4092, '#')) / 4096;
  file.seekp(static_cast<std::streamoff>(page * 4096)) << std::string(4096, '\xFF') << std::flush;

  epoch = open()->load().epoch;
  commit({message_of(3), Fact{"written", "before the damage was met"}});
  EXPECT_EQ(database->message(MessageId{1}), nullptr);
  EXPECT_EQ(commit({Fact{"written too", "after it"}}), Commit::Outcome::committed);
  EXPECT_TRUE(database->message(MessageId{2}) && database->message(MessageId{3}));
  const Snapshot snapshot = open()->load();
  EXPECT_TRUE(snapshot.facts.contains("written") && snapshot.facts.contains("written too"));
}

TEST_F(Sqlite, GivesSpaceBackAfterABacklogHasGone) {
  std::vector<Write> added;
  std::vector<Write> erased;
  for (std::int64_t id = 1; id <= 250; ++id) {
    added.emplace_back(message_of(id, std::string(200'000, 'x')));
    erased.emplace_back(Erase<Message>{MessageId{id}});
  }
  commit(added);
  for (int second = 0; second < 2; ++second) database->shrink();
  ASSERT_GT(fs::file_size(folder->database_file()), 45U << 20);
  commit(erased);
  for (int second = 0; second < 5; ++second) database->shrink();
  EXPECT_LT(fs::file_size(folder->database_file()), 2U << 20);
}

}  // namespace
}  // namespace rmproxy::store::testing
