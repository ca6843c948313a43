// Killing a process leaves the page cache intact. These tests cut the power instead.
#include "base/log.h"
#include "store/damage.h"
#include "store/redo/witness.h"
#include "store/sqlite/database.h"
#include "tests/store/fragile_disk.h"
#include "tests/store/samples.h"

namespace rmproxy::store::testing {
namespace {

using Loss = FragileDisk::Loss;

struct Workload {
  std::int64_t batches = 0;
  std::size_t body_size = 0;
  std::int64_t kept = 0;  // A batch erases the message that is this much older than its own.
  std::int64_t batches_between_restarts = 0;
  std::uint64_t redo_size = 1 << 20;
  bool in_files = false;
};

constexpr Workload small_with_restarts{12, 3000, 4, 5};
// A file and its name must be synced before its message, and stay while that can come back.
constexpr Workload with_body_files{6, 2000, 2, 4, 1 << 20, true};
// The redo log goes round several times, and each row must reach its table before that.
constexpr Workload circling_the_redo_log{24, 9000, 8, 100, 64 << 10};
// SQLite's own log fills too, is copied to the database, and is written over from its start.
constexpr Workload wrapping_the_log{20, 1'000'000, 3, 100};

class PowerLoss : public ::testing::Test {
 protected:
  // Each body file that a cut brings back after a clean stop would be warned of.
  void SetUp() override { log::configure(log::Level::error, log::Format::text); }

  static std::string body_of(std::int64_t number, const Workload& workload) {
    return std::string(workload.body_size, static_cast<char>('a' + number % 26));
  }

  // Empty if its body file cannot be written.
  std::vector<Write> batch(std::int64_t number, const Workload& workload) const {
    Message message = *message_of(number, body_of(number, workload));
    if (workload.in_files) {
      const auto file = folder_->write_body(message.head, message.tail);
      if (!file) return {};
      message.file = *file;
    }
    return {shared(std::move(message)), shared(delivery_of(number)),
            Erase<Message>{MessageId{number - workload.kept}},
            Erase<Progress>{DeliveryId{number - workload.kept}},
            Fact{"batches", std::to_string(number)}};
  }

  // How many batches it holds; nothing if it cannot be loaded.
  std::optional<std::int64_t> reopen(const Workload& workload) {
    database_.reset();
    Result<std::unique_ptr<Database>> opened =
        open_sqlite(folder_, {FragileDisk::name, workload.redo_size});
    if (!opened) {
      failure_ = opened.error().message;
      return std::nullopt;
    }
    database_ = std::move(*opened);
    try {
      Snapshot snapshot = database_->load();
      epoch_ = snapshot.epoch;
      remove_unclaimed_bodies(*folder_, *database_);
      return std::stoll("0" + snapshot.facts["batches"]);
    } catch (const Failure& failure) {
      failure_ = failure.what();
      return std::nullopt;
    }
  }

  // Goes on from what the store holds, until it is done or something fails.
  bool work(const Workload& workload) {
    for (bool fresh = true; promised_ < workload.batches; fresh = false) {
      if (fresh || promised_ % workload.batches_between_restarts == 0) {
        const std::optional<std::int64_t> held = reopen(workload);
        if (!held) return false;
        expect_whole(*held, workload);
        promised_ = possible_ = *held;  // What was read back may be acknowledged, too.
        if (promised_ == workload.batches) break;
      }
      const std::vector<Write> writes = batch(promised_ + 1, workload);
      if (writes.empty()) return false;
      const Commit::Outcome outcome = database_->commit(epoch_, writes).outcome;
      if (outcome != Commit::Outcome::rejected) possible_ = promised_ + 1;
      if (outcome != Commit::Outcome::committed) return false;
      ++promised_;
    }
    return true;
  }

  void expect_whole(std::int64_t held, const Workload& workload) {
    EXPECT_GE(held, promised_) << "a committed batch is lost";
    EXPECT_LE(held, possible_) << "a rejected batch is there";
    for (std::int64_t number = 1; number <= workload.batches; ++number) {
      const bool is_kept = number <= held && number > held - workload.kept;
      const auto message = database_->message(MessageId{number});
      EXPECT_EQ(message && message->tail.view() == body_of(number, workload), is_kept) << number;
      EXPECT_EQ(database_->delivery(DeliveryId{number}).has_value(), is_kept) << number;
    }
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_->bodies()), {}),
              workload.in_files ? std::min(held, workload.kept) : 0);
  }

  void cut_power(FragileDisk& disk, Loss loss) {
    disk.lose_power_at(1);
    database_.reset();
    disk.restart(loss);
  }

  void cut_power_and_check(FragileDisk& disk, Loss loss, const Workload& workload) {
    cut_power(disk, loss);
    const std::optional<std::int64_t> held = reopen(workload);
    EXPECT_TRUE(held) << failure_;
    if (held) expect_whole(*held, workload);
    EXPECT_EQ(reported_damage(place_.path()), std::vector<std::string>());
    database_.reset();
    std::filesystem::remove(folder_->database_file().string() + witness_suffix);
    std::filesystem::remove_all(folder_->bodies());
    std::filesystem::create_directory(folder_->bodies());
    promised_ = possible_ = 0;
  }

  // Calls `attempt` with a fresh disk for every `stride`-th step of the workload.
  template <typename Attempt>
  void at_each_step(const Workload& workload, std::size_t stride, const Attempt& attempt) {
    std::size_t steps = 0;
    {
      FragileDisk disk(1);
      ASSERT_TRUE(work(workload));
      steps = disk.steps();
      cut_power_and_check(disk, Loss::all, workload);
    }
    RecordProperty("steps of " + std::to_string(workload.body_size), static_cast<int>(steps));
    for (std::size_t step = 1; step <= steps && !HasFailure(); step += stride) {
      SCOPED_TRACE("step " + std::to_string(step));
      FragileDisk disk(step);
      attempt(disk, step);
    }
  }

  void cut_power_at_each_step(const Workload& workload) {
    for (const Loss loss : {Loss::all, Loss::some_writes, Loss::some_sectors}) {
      at_each_step(workload, 1, [&](FragileDisk& disk, std::size_t step) {
        disk.lose_power_at(step);
        work(workload);
        cut_power_and_check(disk, loss, workload);
      });
    }
  }

 private:
  TemporaryFolder place_;
  std::shared_ptr<Folder> folder_ = *Folder::open(place_.path());
  std::unique_ptr<Database> database_;
  Epoch epoch_{};
  std::string failure_;
  std::int64_t promised_ = 0;
  std::int64_t possible_ = 0;
};

TEST_F(PowerLoss, AtAnyStepKeepsAllThatWasCommittedAndNoHalfBatch) {
  cut_power_at_each_step(small_with_restarts);
  cut_power_at_each_step(circling_the_redo_log);
}

TEST_F(PowerLoss, AtAnyStepKeepsTheBodyFileOfEachMessageAndNoOther) {
  cut_power_at_each_step(with_body_files);
}

TEST_F(PowerLoss, AgainWhileTheRedoLogIsRunStillKeepsAll) {
  for (std::size_t step = 1; step <= 40 && !HasFailure(); ++step) {
    SCOPED_TRACE("step " + std::to_string(step));
    FragileDisk disk(step);
    ASSERT_TRUE(work(circling_the_redo_log));
    cut_power(disk, Loss::all);
    disk.lose_power_at(disk.steps() + step);
    reopen(circling_the_redo_log);
    cut_power_and_check(disk, static_cast<Loss>(step % 3), circling_the_redo_log);
  }
}

TEST_F(PowerLoss, WhileTheLogIsReusedKeepsAllThatWasCommitted) {
  const std::size_t stride = std::getenv("RMPROXY_THOROUGH") != nullptr ? 1 : 17;
  at_each_step(wrapping_the_log, stride, [&](FragileDisk& disk, std::size_t step) {
    disk.lose_power_at(step);
    work(wrapping_the_log);
    cut_power_and_check(disk, static_cast<Loss>(step % 3), wrapping_the_log);
  });
}

TEST_F(PowerLoss, AfterAnyFailedWriteOrSyncKeepsAllThatWasCommittedSince) {
  for (const Workload& workload : {small_with_restarts, circling_the_redo_log, with_body_files}) {
    at_each_step(workload, 1, [&](FragileDisk& disk, std::size_t step) {
      disk.fail_at(step);
      EXPECT_TRUE(work(workload) || work(workload)) << "it does not recover";
      cut_power_and_check(disk, Loss::all, workload);
    });
  }
}

}  // namespace
}  // namespace rmproxy::store::testing
