// The contract on SQLite, and what is particular to it: body files, damage and disk space.
#include <fstream>

#include "store/sqlite.h"
#include "store/sqlite_database.h"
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

TEST_F(Sqlite, GivesSpaceBackAfterABacklogHasGone) {
  std::vector<Write> added;
  std::vector<Write> erased;
  for (std::int64_t id = 1; id <= 250; ++id) {
    added.emplace_back(message_of(id, std::string(200'000, 'x')));
    erased.emplace_back(Erase<Message>{MessageId{id}});
  }
  commit(added);
  ASSERT_GT(fs::file_size(folder->database_file()), 45U << 20);
  commit(erased);
  for (int second = 0; second < 3; ++second) database->shrink();
  EXPECT_LT(fs::file_size(folder->database_file()), 17U << 20);
}

}  // namespace
}  // namespace rmproxy::store::testing
