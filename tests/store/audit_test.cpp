// The audit trail's entries and files, and how a store carries them through a crash.
#include <gmock/gmock.h>

#include <fstream>

#include "store/audit/appender.h"
#include "store/audit/search.h"
#include "store/sqlite/database.h"
#include "tests/store/samples.h"

namespace rmproxy::store::audit {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;

AuditBlock block_of(std::int64_t id, Event event, std::int64_t message, std::string_view key = {}) {
  Draft draft;
  draft.begin(event, Instant(Duration(id))).id(Field::message, DeliveryId{message});
  return draft.text(Field::key, key).take(AuditBlockId{id});
}

struct AuditTrail : ::testing::Test {
  // Each block is the acceptance of the message with its id.
  void write(std::int64_t first, std::int64_t last, std::uint64_t file_size = 1 << 20) const {
    Appender files(folder, file_size);
    for (std::int64_t id = first; id <= last; ++id) files.add(block_of(id, Event::accepted, id));
    files.sync();
  }

  std::vector<std::int64_t> newest_first(const fs::path& at) {
    std::vector<std::int64_t> ids;
    damaged = for_each_block(*open_files(at), [&](const AuditBlock& block) {
      ids.push_back(static_cast<std::int64_t>(block.id));
    });
    return ids;
  }

  testing::TemporaryFolder place;
  fs::path folder = place.path() / "audit";
  std::size_t damaged = 0;
};

TEST(AuditEntries, ReadAsTheyWereWrittenThoughRepeatsAreLeftOut) {
  const std::string url(200, 'u');
  const std::vector<std::int64_t> numbers{std::numeric_limits<std::int64_t>::max(), 5, 0, -7};
  Draft draft;
  for (const std::int64_t number : numbers) {
    draft.begin(Event::outcome, {}).number(Field::number, number).text(Field::url, url);
    draft.text(Field::property, "a=1").text(Field::property, "b=2");
  }
  const AuditBlock block = draft.take({});
  EXPECT_LT(block.entries.size(), 2 * url.size());
  std::vector<std::int64_t> read;
  for_each_entry(block.entries, [&](const Entry& entry) {
    read.push_back(entry.number(Field::number));
    EXPECT_EQ(entry.text(Field::url), url);
    EXPECT_THAT(entry.texts(Field::property), ElementsAre("a=1", "b=2"));
  });
  EXPECT_EQ(read, numbers);
}

TEST_F(AuditTrail, ATornEndIsCutOffAndIsNoDamage) {
  write(1, 3);
  const fs::path file = file_in(folder, FileNumber{1});
  fs::resize_file(file, fs::file_size(file) - 1);
  write(4, 4);
  EXPECT_THAT(newest_first(folder), ElementsAre(4, 2, 1));
  EXPECT_EQ(damaged, 0U);
}

TEST_F(AuditTrail, TheOldestFilesGoByAgeOrBySizeButNeverTheNewest) {
  write(1, 5, 1);
  const std::uint64_t each = fs::file_size(file_in(folder, FileNumber{1}));
  const auto ago = std::chrono::days(2);
  const Instant now = std::chrono::floor<Duration>(std::chrono::system_clock::now());
  fs::last_write_time(file_in(folder, FileNumber{1}), fs::file_time_type::clock::now() - 2 * ago);
  EXPECT_FALSE(open_files(folder)->prune(now - ago, 5 * each));
  EXPECT_THAT(newest_first(folder), ElementsAre(5, 4, 3, 2));
  EXPECT_TRUE(open_files(folder)->prune(now - ago, 2 * each));
  EXPECT_THAT(newest_first(folder), ElementsAre(5, 4));
  open_files(folder)->prune(never, 0);
  EXPECT_THAT(newest_first(folder), ElementsAre(5));
}

TEST_F(AuditTrail, ASearchGoesPageByPageAndGivesEachMessageWhole) {
  Appender files(folder, 100);
  for (std::int64_t id = 1; id <= 3; ++id) files.add(block_of(id, Event::accepted, id, "key"));
  for (std::int64_t id = 1; id <= 4; ++id) files.add(block_of(10 + id, Event::outcome, id));
  files.flush();

  Search wanted{.sieve = {.clues = {"key"}},
                .match = [](const Entry& entry) { return entry.text(Field::key); },
                .patience = std::chrono::hours(1)};
  std::vector<std::int64_t> blocks;
  for (std::optional<Position> next = Position::end; next;) {
    wanted.before = *next;
    const Findings page = search(*open_files(folder), wanted);
    for (const Finding& each : page.found) blocks.push_back(static_cast<int>(each.block->id));
    next = page.next;
  }
  EXPECT_THAT(blocks, ElementsAre(13, 3, 12, 2, 11, 1));
}

// A file keeps any part of what was written to it since its last sync.
TEST_F(AuditTrail, ACrashLosesAndRepeatsNothingHoweverMuchHadReachedTheFile) {
  const std::unique_ptr<Database> database = std::move(*open_sqlite(*Folder::open(place.path())));
  const Epoch epoch = database->load().epoch;
  const auto commit = [&](std::int64_t id) {
    ASSERT_EQ(database->commit(epoch, {block_of(id, Event::accepted, id)}).outcome,
              Commit::Outcome::committed);
  };
  commit(1);
  database->shrink();  // The redo log lets go of it.
  const std::uint64_t synced = fs::file_size(file_in(folder, FileNumber{1}));
  commit(2);
  commit(3);
  database->flush_audit();

  for (const std::uint64_t kept : {synced, synced + 9, 2 * synced, 3 * synced}) {
    const testing::TemporaryFolder crashed;
    fs::copy(place.path(), crashed.path(), fs::copy_options::recursive);
    fs::resize_file(file_in(crashed.path() / "audit", FileNumber{1}), kept);
    ASSERT_TRUE(open_sqlite(*Folder::open(crashed.path())));
    EXPECT_THAT(newest_first(crashed.path() / "audit"), ElementsAre(3, 2, 1)) << kept;
    EXPECT_EQ(damaged, 0U);
  }
}

TEST_F(AuditTrail, WhatCannotBeFiledWaitsInTheRedoLog) {
  const auto store = *Folder::open(place.path());
  std::unique_ptr<Database> database = std::move(*open_sqlite(store));
  const Epoch epoch = database->load().epoch;
  std::ofstream(folder) << "in the way";
  EXPECT_EQ(database->commit(epoch, {block_of(1, Event::accepted, 1)}).outcome,
            Commit::Outcome::unknown);
  database.reset();
  EXPECT_FALSE(open_sqlite(store));
  fs::remove(folder);
  EXPECT_TRUE(open_sqlite(store));
  EXPECT_THAT(newest_first(folder), ElementsAre(1));
}

}  // namespace
}  // namespace rmproxy::store::audit
