#include "store/sqlite/salvage.h"

#include <gmock/gmock.h>

#include <fstream>
#include <iterator>

#include "store/backup.h"
#include "store/checksum.h"
#include "store/damage.h"
#include "store/redo/witness.h"
#include "store/sqlite/database.h"
#include "tests/store/samples.h"

namespace rmproxy::store::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr off_t block = 4096;

struct BadSector {
  fs::path file;
  off_t offset = -1;
} bad_sector;

// A killed store with three messages, each in a record of its own in the redo log.
class Salvage : public ::testing::Test {
 protected:
  void TearDown() override { bad_sector = {}; }

  void kill_with(const std::string& backup_mark) {
    const TemporaryFolder place;
    const auto database = std::move(*open_sqlite(*Folder::open(place.path())));
    const Epoch epoch = database->load().epoch;
    database->commit(
        epoch, {Fact{backup_fact, backup_mark}, SecurityRecord{"sequence 7", "orders", "key"}});
    for (std::int64_t id = 1; id <= 3; ++id) {
      Delivery delivery = delivery_of(id, static_cast<std::int64_t>(QueueId::none));
      delivery.progress.checksum = checksum_of(delivery);
      database->commit(epoch, {message_of(id, "text " + std::to_string(id)), shared(delivery)});
    }
    fs::copy(place.path(), from(), fs::copy_options::recursive);
  }

  const fs::path& from() const { return from_.path(); }
  fs::path file(const char* suffix) const {
    return Folder::database_file_in(from()).concat(suffix);
  }

  off_t record_of(const std::string& text) const {
    std::ifstream log(file(redo_suffix), std::ios::binary);
    const std::string content(std::istreambuf_iterator<char>(log), {});
    return static_cast<off_t>(content.find(text)) / block * block;
  }

  Salvaged run() const {
    return *salvage(**Folder::open(from()), to_.path(),
                    [](const InboundProgress&) { return true; });
  }

  Snapshot salvaged() const { return (*open_sqlite(*Folder::open(to_.path())))->load(); }
  std::string backup_mark() const { return salvaged().facts[backup_fact]; }

 private:
  TemporaryFolder from_;
  TemporaryFolder to_;
};

TEST_F(Salvage, OfAWholeStoreIsNoBackup) {
  kill_with("");
  EXPECT_THAT(run().losses, IsEmpty());
  EXPECT_EQ(backup_mark(), "");
}

TEST_F(Salvage, CarriesSecurityRecords) {
  kill_with("");
  run();
  EXPECT_THAT(salvaged().security, ElementsAre(::testing::Field(&SecurityRecord::value, "key")));
}

TEST_F(Salvage, WithBatchesMissingIsABackupOfNow) {
  kill_with("");
  fs::resize_file(file(redo_suffix), record_of("text 3"));
  const std::time_t before = std::time(nullptr);
  EXPECT_EQ(run().messages, 2);
  EXPECT_GE(std::stoll("0" + backup_mark()), before);
}

TEST_F(Salvage, OfAnUnusedBackupKeepsItsOlderMark) {
  kill_with("1000");
  fs::resize_file(file(redo_suffix), record_of("text 3"));
  EXPECT_EQ(run().messages, 2);
  EXPECT_EQ(backup_mark(), "1000");
}

TEST_F(Salvage, WithoutTheWitnessDoesNotClaimToBeWhole) {
  kill_with("");
  fs::resize_file(file(redo_suffix), record_of("text 3"));
  fs::remove(file(witness_suffix));
  EXPECT_THAT(run().losses, ElementsAre(HasSubstr("witness is missing")));
}

TEST_F(Salvage, PassesOnWhatStillNeededAttention) {
  kill_with("");
  report_damage(from(), "an earlier finding");
  EXPECT_THAT(run().losses, ElementsAre(HasSubstr("an earlier finding")));
  EXPECT_EQ(backup_mark(), "");
}

TEST_F(Salvage, ReadsPastABadSector) {
  kill_with("");
  bad_sector = {file(redo_suffix), record_of("text 2")};
  const Salvaged salvaged = run();
  EXPECT_EQ(salvaged.messages, 2);
  EXPECT_THAT(salvaged.losses, Contains(HasSubstr("cannot read part of rmproxy.db-redo")));
}

}  // namespace

// The linker's --wrap sends the store's own calls here.
ssize_t real_pread(int descriptor, void* bytes, std::size_t size, off_t at) asm("__real_pread");
ssize_t failing_pread(int descriptor, void* bytes, std::size_t size, off_t at) asm("__wrap_pread");

ssize_t failing_pread(int descriptor, void* bytes, std::size_t size, off_t at) {
  if (at != bad_sector.offset ||
      !fs::equivalent("/proc/self/fd/" + std::to_string(descriptor), bad_sector.file)) {
    return real_pread(descriptor, bytes, size, at);
  }
  errno = EIO;
  return -1;
}

}  // namespace rmproxy::store::testing
