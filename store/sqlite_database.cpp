#include "store/sqlite_database.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "store/schema.h"
#include "store/sql_database.h"
#include "store/sqlite.h"
#include "store/sqlite_inspection.h"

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

class SqliteDatabase final : public SqlDatabase<sqlite::Dialect> {
 public:
  SqliteDatabase(std::shared_ptr<const Folder> folder, const char* vfs)
      : SqlDatabase(folder->database_file(), vfs), folder_(std::move(folder)) {
    const std::int64_t found = connection().integer("PRAGMA user_version");
    refuse_newer_format(found);
    connection().execute(settings);
    for (std::int64_t format = found; format < format_version; ++format) {
      connection().execute(fmt::format("BEGIN; {} PRAGMA user_version = {}; COMMIT;",
                                       migrations.at(format), format + 1));
    }
  }

  Snapshot load() override {
    Snapshot snapshot = read_records_of_snapshot();
    epoch_ = Epoch{parse_integer<std::int64_t>(snapshot.facts["epoch"]).value_or(0) + 1};
    snapshot.epoch = epoch_;
    // This commit also syncs whatever an earlier owner wrote and failed to sync.
    apply(Fact{"epoch", std::to_string(static_cast<std::int64_t>(epoch_))});
    survey_deliveries(snapshot);
    return snapshot;
  }

  Commit commit(Epoch epoch, const std::vector<Write>& writes) override {
    if (epoch != epoch_) return {Commit::Outcome::rejected, "the store has a newer owner"};
    if (writes.empty()) return {};
    recent_writes_ += writes.size();
    auto if_it_fails = Commit::Outcome::rejected;
    const std::size_t freed_earlier = freed_files_.size();
    try {
      connection().query("BEGIN").step();
      for (const Write& write : writes) {
        std::visit([this](const auto& record) { apply(record); }, write);
      }
      if_it_fails = Commit::Outcome::unknown;
      connection().query("COMMIT").step();
    } catch (const Failure& failure) {
      connection().roll_back();
      freed_files_.resize(freed_earlier);
      return {if_it_fails, failure.what()};
    }
    if (inspection_.is_backing_up()) return {};
    for (const std::string& name : std::exchange(freed_files_, {})) {
      std::error_code swept_at_next_start;
      std::filesystem::remove(folder_->bodies() / name, swept_at_next_start);
    }
    return {};
  }

  void shrink() override {
    // A proxy that refuses messages for want of disk is quiet, and would wait for ever for the
    // space that it keeps for itself.
    const bool is_quiet = std::exchange(recent_writes_, 0) < busy_writes;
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

  std::shared_ptr<const Message> message(MessageId id) override {
    static const std::string sql = select_sql<MessageRow>() + " WHERE id = ?1";
    sqlite::Query query = connection().query(sql.c_str());
    if (!query.bind(id).step_unless_damaged()) return nullptr;
    auto row = read_record<MessageRow>(query);
    if (!row.file.empty()) {
      const Result<Bytes> content = folder_->read_body(row.file);
      if (!content) throw Failure(content.error().message);
      if (content->size() < row.head_size) return nullptr;
      row.head = content->slice(0, row.head_size);
      row.tail = content->slice(row.head_size);
    }
    return message_of(row);
  }

  bool claims_body(const std::string& file) override {
    return connection()
        .query("SELECT 1 FROM messages WHERE file = ?1 AND file <> ''")
        .bind(file)
        .step();
  }

  Inspection& inspection() override { return inspection_; }

 private:
  template <typename Record>
  void run(const std::string& sql, const Record& record) {
    sqlite::Query query = connection().query(sql.c_str());
    for_each_column(record, [&](const char*, const auto& field) { query.bind(field); });
    query.step();
  }

  template <typename Record>
  void apply(const Record& record) {
    static const std::string sql = upsert_sql<Record>();
    run(sql, record);
  }

  template <typename Record>
  void apply(const std::shared_ptr<const Record>& record) {
    apply(*record);
  }

  void apply(const Delivery& delivery) {
    static const std::string sql = insert_sql<Delivery>();
    run(sql, delivery);
  }

  void apply(const Progress& progress) {
    static const std::string sql = update_sql<Progress>();
    run(sql, progress);
  }

  void apply(const Placement& placement) {
    static const std::string sql = update_sql<Placement>();
    run(sql, placement);
  }

  void apply(const Message& message) {
    static const std::string sql = insert_sql<MessageRow>();
    std::string file;
    if (message.file) {
      message.file->claim();
      file = message.file->name();
      has_files_ = true;
    }
    run(sql, row_of(message, file));
  }

  template <typename Record>
  void apply(const Erase<Record>& erase) {
    if constexpr (std::is_same_v<Record, Message>) note_freed_file(erase.id);
    static const std::string sql = delete_sql<Record>();
    connection().query(sql.c_str()).bind(erase.id).step();
  }

  void note_freed_file(MessageId id) {
    if (!has_files_) return;
    sqlite::Query row =
        connection().query("SELECT file FROM messages WHERE id = ?1 AND file <> ''");
    if (row.bind(id).step()) row.read(freed_files_.emplace_back());
  }

  // One pass, with no sorting, counts everything and finds what was under way.
  void survey_deliveries(Snapshot& snapshot) {
    has_files_ = connection().integer("SELECT 1 FROM messages WHERE file <> '' LIMIT 1") != 0;
    static const std::string sql = fmt::format(
        "SELECT id, state, queue, position, endpoint, size, {} FROM deliveries ORDER BY id",
        under_way_sql);
    sqlite::Query rows = connection().query(sql.c_str());
    while (rows.step()) {
      DeliveryId id{};
      State state{};
      QueueId queue{};
      QueueTotals one{.count = 1};
      std::string_view endpoint;
      bool is_under_way = false;
      rows.read(id, state, queue, one.last_position, endpoint, one.size, is_under_way);
      tally(snapshot, endpoint, state, queue, one);
      if (std::optional<Delivery> found = is_under_way ? delivery(id) : std::nullopt) {
        note_under_way(snapshot, std::move(*found));
      }
    }
  }

  std::shared_ptr<const Folder> folder_;
  SqliteInspection inspection_{connection(), *this};
  Epoch epoch_{};
  std::size_t recent_writes_ = 0;
  bool has_files_ = true;
  std::vector<std::string> freed_files_;  // Removed once the batch that freed them is committed.
};

}  // namespace

Result<std::unique_ptr<Database>> open_sqlite(std::shared_ptr<const Folder> folder,
                                              const char* vfs) {
  const std::string file = folder->database_file();
  try {
    return std::unique_ptr<Database>(std::make_unique<SqliteDatabase>(std::move(folder), vfs));
  } catch (const Failure& failure) {
    return Error{fmt::format("cannot open the store {}: {}", file, failure.what())};
  }
}

bool has_sqlite_store(const std::filesystem::path& folder) {
  std::error_code absent;
  return std::filesystem::file_size(Folder::database_file_in(folder), absent) > 0 && !absent;
}

void remove_unclaimed_bodies(const Folder& folder, Reader& reader) {
  std::error_code left_for_next_start;
  for (const auto& entry :
       std::filesystem::directory_iterator(folder.bodies(), left_for_next_start)) {
    if (!reader.claims_body(entry.path().filename())) {
      std::filesystem::remove(entry.path(), left_for_next_start);
    }
  }
}

}  // namespace rmproxy::store
