#include "store/sqlite/database.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "store/sql/database.h"
#include "store/sql/schema.h"
#include "store/sqlite/bodies.h"
#include "store/sqlite/inspection.h"
#include "store/sqlite/vouching.h"
#include "store/sqlite/write_behind.h"

namespace rmproxy::store {
namespace {

// Debian turns secure_delete on, which would write every freed page again.
// A small page cache stays in the processor's, which is worth more than the reads that it costs.
constexpr const char* settings = R"sql(
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = OFF;
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -4096;
PRAGMA wal_autocheckpoint = 2048;
PRAGMA journal_size_limit = 33554432;
)sql";

// Free pages that are kept for reuse, and the most that one shrink() gives back. That moves pages
// and searches the free list, which would slow the drain of a backlog.
constexpr std::int64_t spare_pages = 4096;
constexpr std::int64_t pages_per_shrink = 256;
// With fewer writes than this since the last shrink(), less is kept and more is given back.
constexpr std::size_t busy_writes = 32;
constexpr std::int64_t quiet_spare_pages = 256;
constexpr std::int64_t quiet_pages_per_shrink = 4096;
constexpr std::uintmax_t quiet_log_size = 4 << 20;

// The redo log's rows must be able to move to the tables, so it takes little of a small disk.
constexpr std::uint64_t free_disk_per_redo_byte = 8;
constexpr std::uint64_t least_redo_size = 1 << 20;

std::uint64_t hash_of_place(DeliveryId id, QueueId queue, std::int64_t position) {
  return hash_of_words(std::array{word_of(id), word_of(queue), word_of(position)});
}

class SqliteDatabase final : public SqlDatabase<sqlite::Dialect> {
 public:
  SqliteDatabase(std::shared_ptr<const Folder> folder, const SqliteOptions& options)
      : SqlDatabase(folder->database_file(), options.vfs),
        folder_(std::move(folder)),
        max_redo_size_(options.max_redo_size),
        writes_(connection(), folder_->database_file(), options.vfs) {
    // Any write would go over the rest of a damaged log, which a salvage needs. But after a failed
    // sync, only the checkpoint on closing makes the log safe to go on from.
    connection().keep_log_on_close(true);
    refuse_newer_format(connection().format());
    writes_.refuse_mismatch();
    connection().keep_log_on_close(false);
    connection().execute(settings);
    has_crashed_ = writes_.recover();
    connection().migrate();
    writes_.start();
    fit_redo_log_to_disk();
  }

  Snapshot load() override {
    writes_.deferred().write_out_all();  // In case it was used before it was loaded.
    Snapshot snapshot = read_records_of_snapshot();
    epoch_ = Epoch{parse_integer<std::int64_t>(snapshot.facts["epoch"]).value_or(0) + 1};
    snapshot.epoch = epoch_;
    const Commit taken =
        writes_.commit({Fact{"epoch", std::to_string(static_cast<std::int64_t>(epoch_))}});
    if (taken.outcome != Commit::Outcome::committed) throw Failure(taken.cause);
    writes_.checkpoint();
    survey_deliveries(snapshot);
    return snapshot;
  }

  Commit commit(Epoch epoch, const std::vector<Write>& writes) override {
    if (epoch != epoch_) return {Commit::Outcome::rejected, "the store has a newer owner"};
    recent_writes_ += writes.size();
    std::vector<std::string> freed;
    try {
      for (const Write& write : writes) follow_files(write, freed);
    } catch (const Failure& failure) {
      return {Commit::Outcome::rejected, failure.what()};
    }
    Commit commit = writes_.commit(writes);
    if (commit.outcome == Commit::Outcome::committed) remove_files(std::move(freed));
    return commit;
  }

  void shrink() override {
    // A proxy that refuses messages for want of disk is quiet, and would wait for ever for the
    // space that it keeps for itself.
    const bool is_quiet = std::exchange(recent_writes_, 0) < busy_writes;
    is_quiet ? writes_.catch_up() : writes_.checkpoint();
    fit_redo_log_to_disk();
    const std::int64_t spare = is_quiet ? quiet_spare_pages : spare_pages;
    const std::int64_t surplus = connection().integer("PRAGMA freelist_count") - spare;
    const std::int64_t most = is_quiet ? quiet_pages_per_shrink : pages_per_shrink;
    if (surplus > 0) {
      connection().execute(fmt::format("PRAGMA incremental_vacuum({}); PRAGMA wal_checkpoint",
                                       std::min(surplus, most)));
    }
    std::error_code no_log;
    const std::string log = folder_->database_file().string() + "-wal";
    if (is_quiet && std::filesystem::file_size(log, no_log) > quiet_log_size) {
      connection().execute("PRAGMA wal_checkpoint(TRUNCATE)");
    }
  }

  void flush_audit() override { writes_.flush_audit(); }

  std::optional<Delivery> delivery(DeliveryId id) override {
    writes_.deferred().write_out(id);
    return SqlDatabase::delivery(id);
  }

  std::vector<Delivery> deliveries(const Span& span) override {
    writes_.deferred().write_out(span);
    return SqlDatabase::deliveries(span);
  }

  // The one read that every message meets, so it leaves deferred rows as they are.
  std::vector<RetentionRow> retention_rows(const Span& span) override {
    std::vector<RetentionRow> found;
    const auto order = [](const RetentionRow& each) { return std::pair(each.position, each.id); };
    std::ranges::merge(SqlDatabase::retention_rows(span), writes_.deferred().retention_rows(span),
                       std::back_inserter(found), {}, order, order);
    found.resize(std::min(found.size(), span.limit));
    return found;
  }

  std::shared_ptr<const Message> message(MessageId id) override {
    writes_.deferred().write_out(id);
    try {
      std::string file;
      return read_message(connection(), *folder_, id, file);
    } catch (const sqlite::Damage&) {
      writes_.start_over();
      return nullptr;
    }
  }

  bool claims_body(const std::string& file) override {
    return connection()
        .query("SELECT 1 FROM messages WHERE file = ?1 AND file <> ''")
        .bind(file)
        .step();
  }

  // A crash leaves files that were not yet claimed, or not yet removed. But if anything is amiss,
  // one of those may be all that is left of a message.
  bool explains_unclaimed_bodies(std::int64_t claimed) {
    return has_crashed_ && reported_damage(folder_->path()).empty() &&
           connection().integer("SELECT count(*) FROM messages WHERE file <> ''") == claimed;
  }

  Inspection& inspection() override { return inspection_; }

 private:
  void fit_redo_log_to_disk() {
    const std::uint64_t share = folder_->free_space() / free_disk_per_redo_byte;
    writes_.limit_log(std::min(max_redo_size_, std::max(least_redo_size, share)));
  }

  // Claims the file of a new message, or adds that of an erased one to `freed`.
  void follow_files(const Write& write, std::vector<std::string>& freed) {
    if (const auto* added = std::get_if<std::shared_ptr<const Message>>(&write)) {
      if (!(*added)->file) return;
      (*added)->file->claim();
      has_files_ = true;
    } else if (const auto* erased = std::get_if<Erase<Message>>(&write)) {
      if (!has_files_ || writes_.deferred().holds(erased->id)) return;
      sqlite::Query row =
          connection().query("SELECT file FROM messages WHERE id = ?1 AND file <> ''");
      if (row.bind(erased->id).step()) row.read(freed.emplace_back());
    }
  }

  void remove_files(std::vector<std::string> freed) {
    std::ranges::move(freed, std::back_inserter(freed_files_));
    if (inspection_.is_backing_up()) return;
    for (const std::string& name : std::exchange(freed_files_, {})) {
      std::error_code swept_at_next_start;
      std::filesystem::remove(folder_->bodies() / name, swept_at_next_start);
    }
  }

  // One pass, with no sorting, counts everything and finds what was under way.
  void survey_deliveries(Snapshot& snapshot) {
    has_files_ = connection().integer("SELECT 1 FROM messages WHERE file <> '' LIMIT 1") != 0;
    static const std::string sql = fmt::format(
        "SELECT id, state, queue, position, endpoint, {}, {} FROM deliveries ORDER BY id",
        kept_size_sql, under_way_sql);
    std::uint64_t places = 0;
    sqlite::Query rows = connection().query(sql.c_str());
    while (rows.step()) {
      DeliveryId id{};
      State state{};
      QueueId queue{};
      QueueTotals one{.count = 1};
      std::string_view endpoint;
      bool is_under_way = false;
      rows.read(id, state, queue, one.last_position, endpoint, one.size, is_under_way);
      places += hash_of_place(id, queue, one.last_position);
      tally(snapshot, endpoint, state, queue, one);
      std::optional<Delivery> found = is_under_way ? delivery(id) : std::nullopt;
      if (found && (is_damaged(*found) || !snapshot.take_as_call(*found))) {
        note_under_way(snapshot, std::move(*found));
      }
    }
    if (places != sum_of_indexed_places()) {
      throw refusal_for("its table of deliveries and the index of their queues disagree");
    }
  }

  // Lanes read through this index, so a row that it lacks would never be sent.
  std::uint64_t sum_of_indexed_places() {
    std::uint64_t sum = 0;
    sqlite::Query rows = connection().query(
        "SELECT id, queue, position FROM deliveries INDEXED BY deliveries_by_queue "
        "ORDER BY queue, position");
    while (rows.step()) {
      DeliveryId id{};
      QueueId queue{};
      std::int64_t position = 0;
      rows.read(id, queue, position);
      sum += hash_of_place(id, queue, position);
    }
    return sum;
  }

  std::shared_ptr<const Folder> folder_;
  std::uint64_t max_redo_size_;
  WriteBehind writes_;
  SqliteInspection inspection_{connection(), *this, writes_};
  Epoch epoch_{};
  std::size_t recent_writes_ = 0;
  bool has_crashed_ = false;
  bool has_files_ = true;
  std::vector<std::string> freed_files_;  // Kept while a backup may name them.
};

}  // namespace

Result<std::unique_ptr<Database>> open_sqlite(std::shared_ptr<const Folder> folder,
                                              const SqliteOptions& options) {
  const std::string file = folder->database_file();
  try {
    if (options.vfs == nullptr) refuse_mismatched_files(file);
    return std::unique_ptr<Database>(std::make_unique<SqliteDatabase>(std::move(folder), options));
  } catch (const Failure& failure) {
    return Error{fmt::format("cannot open the store {}: {}", file, failure.what())};
  }
}

bool has_sqlite_store(const std::filesystem::path& folder) {
  return has_content(Folder::database_file_in(folder));
}

void remove_unclaimed_bodies(const Folder& folder, Reader& reader) {
  std::error_code left_for_next_start;
  std::vector<std::filesystem::path> unclaimed;
  std::int64_t claimed = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(folder.bodies(), left_for_next_start)) {
    if (reader.claims_body(entry.path().filename())) {
      ++claimed;
    } else {
      unclaimed.push_back(entry.path());
    }
  }
  // Any other store keeps its bodies elsewhere, and these were only passing through.
  auto* own = dynamic_cast<SqliteDatabase*>(&reader);
  if (own != nullptr && !own->explains_unclaimed_bodies(claimed)) {
    return set_bodies_aside(folder, unclaimed);
  }
  for (const auto& file : unclaimed) std::filesystem::remove(file, left_for_next_start);
}

}  // namespace rmproxy::store
