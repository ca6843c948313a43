#include <gmock/gmock.h>

#include "store/sql/checked.h"
#include "store/sqlite/connection.h"
#include "store/sqlite/database.h"
#include "tests/store/samples.h"

namespace rmproxy::store::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

TEST(SecurityRecords, ADamagedOneStopsTheStoreAndIsNotShown) {
  const TemporaryFolder folder;
  const auto open = [&] { return std::move(*open_sqlite(*Folder::open(folder.path()))); };
  {
    const auto database = open();
    database->commit(database->load().epoch, {SecurityRecord{"sequence 7", "orders", "hush 1"}});
  }
  sqlite::Connection(Folder::database_file_in(folder.path()), nullptr)
      .execute("UPDATE security_records SET value = 'hush 2'");
  EXPECT_THAT([&] { open()->load(); },
              ThrowsMessage<Failure>(AllOf(HasSubstr("security_records"), Not(HasSubstr("hush")))));
}

TEST(SecurityRecords, ASequenceIsChecksummedWithItsContext) {
  EXPECT_NE(checksum_of(Inbound{.context = "a"}), checksum_of(Inbound{}));
  EXPECT_NE(checksum_of(Outbound{.context = "a"}), checksum_of(Outbound{}));
}

}  // namespace
}  // namespace rmproxy::store::testing
