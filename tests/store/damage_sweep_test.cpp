// Harms one file of a killed store, at seeded places. No committed message may go in silence.
#include <deque>
#include <fstream>
#include <random>

#include "store/checksum.h"
#include "store/damage.h"
#include "store/inspection.h"
#include "store/sqlite/database.h"
#include "store/sqlite/salvage.h"
#include "tests/store/samples.h"

namespace rmproxy::store::testing {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t message_count = 120;
constexpr QueueId lane{1000};
constexpr SequenceId sequence{1001};

std::string text_of(std::int64_t id) {
  return std::to_string(id) + std::string(static_cast<std::size_t>(id % 7) * 900, 'x');
}

std::string content_of(const fs::path& file) {
  std::string content(fs::file_size(file), '\0');
  std::ifstream(file, std::ios::binary).read(content.data(), std::ssize(content));
  return content;
}

class DamageSweep : public ::testing::Test {
 protected:
  // Restarts, quiet spells and busy ones leave messages in each of the files.
  void SetUp() override {
    const TemporaryFolder place;
    const std::shared_ptr<Folder> folder = *Folder::open(place.path());
    std::unique_ptr<Database> database;
    Epoch epoch{};
    for (std::int64_t id = 1; id <= message_count; ++id) {
      if (id == 1 || id == 20 || id == 40) {
        database.reset();
        database = std::move(*open_sqlite(folder));
        epoch = database->load().epoch;
      }
      ASSERT_EQ(database->commit(epoch, batch(*folder, id)).outcome, Commit::Outcome::committed);
      if (id == 60 || id == 62 || id == 90) database->shrink();
      if (id % 17 == 0) copy_to(place.path(), older_.emplace_back().path());
    }
    copy_to(place.path(), killed_.path());
  }

  static std::vector<Write> batch(const Folder& folder, std::int64_t id) {
    Message message = *message_of(id, text_of(id));
    if (id % 25 == 0) message.file = *folder.write_body(message.head, message.tail);
    Delivery delivery = delivery_of(id, static_cast<std::int64_t>(lane));
    delivery.progress.checksum = checksum_of(delivery);
    std::vector<Write> writes{shared(std::move(message)), shared(delivery),
                              InboundProgress{.id = sequence, .received = std::to_string(id)}};
    if (id == 1) writes.insert(writes.end(), {Lane{.id = lane}, shared(Inbound{.id = sequence})});
    return writes;
  }

  static void copy_to(const fs::path& from, const fs::path& to) {
    fs::copy(from, to, fs::copy_options::recursive);
  }

  // Says what it did.
  std::string harm(const fs::path& store, unsigned seed) const {
    std::mt19937 chance(seed);
    constexpr std::array names = {"rmproxy.db", "rmproxy.db-wal", "rmproxy.db-redo",
                                  "rmproxy.db-witness", "bodies"};
    const std::string name = names.at(chance() % 14 % names.size());
    const fs::path file =
        name == "bodies" ? fs::directory_iterator(store / name)->path() : store / name;
    std::string content = content_of(file);
    const std::size_t at = chance() % (content.find_last_not_of('\0') + 1);
    const auto kind = chance() % 20;
    if (kind == 0) return fs::remove(file), name + " deleted";
    if (kind <= 2 && name != "bodies") {
      const std::size_t age = chance() % older_.size();
      fs::copy(older_[age].path() / name, file, fs::copy_options::overwrite_existing);
      return name + " replaced by copy " + std::to_string(age);
    }
    if (kind <= 6) return fs::resize_file(file, at), name + " cut at " + std::to_string(at);
    // Half of the flips go to the start of a page, where the structure is.
    const std::size_t flipped = kind % 2 == 0 ? at : at - at % 4096 + at % 48;
    content.at(flipped) = static_cast<char>(content.at(flipped) ^ (1 << chance() % 8));
    std::ofstream(file, std::ios::binary) << content;
    return name + " flipped at " + std::to_string(flipped);
  }

  // Reads it as a proxy does, which refuses a Failure and makes dead letters of damaged rows.
  static bool loses_in_silence(const fs::path& store) {
    const auto database = open_sqlite(*Folder::open(store));
    if (!database || !reported_damage(store).empty()) return false;
    try {
      const Snapshot snapshot = (*database)->load();
      const std::vector<Delivery> rows = (*database)->deliveries({.queue = lane, .limit = 1000});
      for (const Delivery& row : rows) {
        const auto message = (*database)->message(row.origin.message);
        if (is_damaged(row) || !message) continue;
        if (message->tail.view() != text_of(row.progress.position)) return true;
      }
      return std::ssize(rows) != message_count || snapshot.inbound.size() != 1 ||
             snapshot.inbound[0].second.received != std::to_string(message_count);
    } catch (const Failure&) {
      return false;
    }
  }

  static void expect_honest_salvage(const fs::path& store) {
    const TemporaryFolder place;
    const Result<Salvaged> salvaged =
        salvage(**Folder::open(store), place.path(), [](const InboundProgress&) { return true; });
    ASSERT_TRUE(salvaged) << salvaged.error().message;
    EXPECT_TRUE(salvaged->messages == message_count || !salvaged->losses.empty());
    const auto database = open_sqlite(*Folder::open(place.path()));
    ASSERT_TRUE(database) << database.error().message;
    EXPECT_EQ((*database)->inspection().find_damage(), std::vector<std::string>());
  }

  void try_place(unsigned seed) const {
    const TemporaryFolder store;
    copy_to(killed_.path(), store.path());
    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + harm(store.path(), seed));
    expect_honest_salvage(store.path());
    EXPECT_FALSE(loses_in_silence(store.path()));
  }

  const fs::path& killed() const { return killed_.path(); }

 private:
  TemporaryFolder killed_;
  std::deque<TemporaryFolder> older_;
};

TEST_F(DamageSweep, AKillAloneIsNoDamage) {
  const auto database = open_sqlite(*Folder::open(killed()));
  ASSERT_TRUE(database) << database.error().message;
  EXPECT_EQ((*database)->load().queues.at(lane).count, message_count);
  EXPECT_TRUE(reported_damage(killed()).empty());
}

TEST_F(DamageSweep, EveryMessageIsThereOrItsLossIsReported) {
  const char* wanted = std::getenv("RMPROXY_DAMAGE_PLACES");
  const unsigned long places = wanted != nullptr ? std::stoul(wanted) : 60;
  for (unsigned seed = 1; seed <= places; ++seed) try_place(seed);
}

}  // namespace
}  // namespace rmproxy::store::testing
