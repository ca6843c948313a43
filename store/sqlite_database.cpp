#include "store/sqlite_database.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "store/columns.h"
#include "store/schema.h"
#include "store/sqlite.h"
#include "store/sqlite_inspection.h"

namespace rmproxy::store {
namespace {

// Debian turns secure_delete on, which would write every freed page again.
constexpr const char* settings = R"sql(
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = OFF;
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -16384;
PRAGMA wal_autocheckpoint = 4096;
PRAGMA journal_size_limit = 33554432;
)sql";

// Free pages that are kept for reuse, and the most that one shrink() gives back.
constexpr std::int64_t spare_pages = 4096;
constexpr std::int64_t pages_per_shrink = 4096;

template <typename Record>
Record read_record(sqlite::Query& row) {
  Record record;
  for_each_column(record, [&](const char*, auto& field) { row.read(field); });
  return record;
}

template <typename Record>
std::vector<Record> read_records(sqlite::Query& rows) {
  std::vector<Record> records;
  while (rows.step()) records.push_back(read_record<Record>(rows));
  return records;
}

class SqliteDatabase final : public Database {
 public:
  SqliteDatabase(std::shared_ptr<const Folder> folder, const char* vfs)
      : folder_(std::move(folder)), connection_(folder_->database_file(), vfs) {
    const std::int64_t found = connection_.integer("PRAGMA user_version");
    if (found > format_version) {
      throw Failure(fmt::format(
          "it has format {}, and this rmproxy knows formats up to {}; run the newer rmproxy that "
          "wrote it",
          found, format_version));
    }
    connection_.execute(settings);
    for (std::int64_t format = found; format < format_version; ++format) {
      connection_.execute(fmt::format("BEGIN; {} PRAGMA user_version = {}; COMMIT;",
                                      migrations.at(format), format + 1));
    }
  }

  Snapshot load() override {
    Snapshot snapshot;
    for (Fact& fact : all<Fact>()) snapshot.facts.emplace(fact.id, std::move(fact.value));
    epoch_ = Epoch{parse_integer<std::int64_t>(snapshot.facts["epoch"]).value_or(0) + 1};
    snapshot.epoch = epoch_;
    // This commit also syncs whatever an earlier owner wrote and failed to sync.
    apply(Fact{"epoch", std::to_string(static_cast<std::int64_t>(epoch_))});

    snapshot.lanes = all<Lane>();
    snapshot.polls = all<Poll>();
    snapshot.inbound = all_with_progress<Inbound, InboundProgress>();
    snapshot.outbound = all_with_progress<Outbound, OutboundProgress>();
    survey_deliveries(snapshot);
    return snapshot;
  }

  Commit commit(Epoch epoch, const std::vector<Write>& writes) override {
    if (epoch != epoch_) return {Commit::Outcome::rejected, "the store has a newer owner"};
    if (writes.empty()) return {};
    auto if_it_fails = Commit::Outcome::rejected;
    const std::size_t freed_earlier = freed_files_.size();
    try {
      connection_.query("BEGIN").step();
      for (const Write& write : writes) {
        std::visit([this](const auto& record) { apply(record); }, write);
      }
      if_it_fails = Commit::Outcome::unknown;
      connection_.query("COMMIT").step();
    } catch (const Failure& failure) {
      connection_.roll_back();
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
    const std::int64_t surplus = connection_.integer("PRAGMA freelist_count") - spare_pages;
    if (surplus <= 0) return;
    connection_.execute(fmt::format("PRAGMA incremental_vacuum({}); PRAGMA wal_checkpoint",
                                    std::min(surplus, pages_per_shrink)));
  }

  std::optional<Delivery> delivery(DeliveryId id) override {
    static const std::string sql = select_sql<Delivery>() + " WHERE id = ?1";
    sqlite::Query row = connection_.query(sql.c_str());
    if (!row.bind(id).step()) return std::nullopt;
    return read_record<Delivery>(row);
  }

  std::shared_ptr<const Message> message(MessageId id) override {
    static const std::string sql = select_sql<MessageRow>() + " WHERE id = ?1";
    sqlite::Query query = connection_.query(sql.c_str());
    if (!query.bind(id).step()) return nullptr;
    auto row = read_record<MessageRow>(query);
    if (!row.file.empty()) {
      const Result<Bytes> content = folder_->read_body(row.file);
      if (!content) throw Failure(content.error().message);
      if (content->size() < row.head_size) return nullptr;
      row.head = content->slice(0, row.head_size);
      row.tail = content->slice(row.head_size);
    }
    if (checksum_of(row.head, row.tail) != row.checksum) return nullptr;
    return std::make_shared<Message>(Message{.id = id,
                                             .format = row.format,
                                             .content_type = std::string(row.content_type),
                                             .head = row.head,
                                             .tail = row.tail,
                                             .action = std::string(row.action),
                                             .relates_to = std::string(row.relates_to),
                                             .http_headers = std::string(row.http_headers),
                                             .http_status = row.http_status});
  }

  bool claims_body(const std::string& file) override {
    return connection_.query("SELECT 1 FROM messages WHERE file = ?1 AND file <> ''")
        .bind(file)
        .step();
  }

  std::optional<DeliveryId> with_key(const std::string& key) override {
    return first_id(
        "SELECT id FROM deliveries WHERE key = ?1 AND key <> '' ORDER BY id DESC LIMIT 1", key);
  }

  std::optional<DeliveryId> with_correlation(const std::string& correlation) override {
    return first_id(
        "SELECT id FROM deliveries WHERE correlation = ?1 AND correlation <> '' "
        "ORDER BY id DESC LIMIT 1",
        correlation);
  }

  std::vector<Delivery> deliveries(const Span& span) override {
    static const std::string sql = select_sql<Delivery>() + in_span;
    sqlite::Query rows = connection_.query(sql.c_str());
    return read_records<Delivery>(rows.bind(span.queue, span.after, span.up_to, span.limit));
  }

  std::vector<Remnant> remnants(const Span& span) override {
    static const std::string sql =
        std::string("SELECT id, message, position, size, kept, kind FROM deliveries") + in_span;
    sqlite::Query rows = connection_.query(sql.c_str());
    rows.bind(span.queue, span.after, span.up_to, span.limit);
    std::vector<Remnant> found;
    while (rows.step()) {
      Remnant& remnant = found.emplace_back();
      rows.read(remnant.id, remnant.message, remnant.position, remnant.size, remnant.kept,
                remnant.kind);
    }
    return found;
  }

  std::vector<Delivery> in_state(State state, DeliveryId after, std::size_t limit) override {
    static const std::string common =
        select_sql<Delivery>() + " WHERE state = ?1 AND id > ?2 ORDER BY id LIMIT ?3";
    static const std::string rare = select_sql<Delivery>() +
                                    " WHERE state >= 10 AND state = ?1 AND id > ?2"
                                    " ORDER BY id LIMIT ?3";
    sqlite::Query rows = connection_.query((state >= State::held ? rare : common).c_str());
    return read_records<Delivery>(rows.bind(state, after, limit));
  }

  Inspection& inspection() override { return inspection_; }

 private:
  static constexpr const char* in_span =
      " WHERE queue = ?1 AND position > ?2 AND position <= ?3 ORDER BY position LIMIT ?4";

  template <typename Record>
  void run(const std::string& sql, const Record& record) {
    sqlite::Query query = connection_.query(sql.c_str());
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
    MessageRow row{.id = message.id,
                   .head_size = message.head.size(),
                   .format = message.format,
                   .content_type = message.content_type,
                   .action = message.action,
                   .relates_to = message.relates_to,
                   .http_headers = message.http_headers,
                   .http_status = message.http_status};
    std::string file;
    if (message.file) {
      message.file->claim();
      file = message.file->name();
      row.file = file;
      row.checksum = message.file->checksum();
      has_files_ = true;
    } else {
      row.head = message.head;
      row.tail = message.tail;
      row.checksum = checksum_of(message.head, message.tail);
    }
    run(sql, row);
  }

  template <typename Record>
  void apply(const Erase<Record>& erase) {
    if constexpr (std::is_same_v<Record, Message>) note_freed_file(erase.id);
    static const std::string sql = delete_sql<Record>();
    connection_.query(sql.c_str()).bind(erase.id).step();
  }

  void note_freed_file(MessageId id) {
    if (!has_files_) return;
    sqlite::Query row = connection_.query("SELECT file FROM messages WHERE id = ?1 AND file <> ''");
    if (row.bind(id).step()) row.read(freed_files_.emplace_back());
  }

  std::optional<DeliveryId> first_id(const char* sql, const std::string& value) {
    sqlite::Query row = connection_.query(sql);
    if (!row.bind(value).step()) return std::nullopt;
    DeliveryId id{};
    row.read(id);
    return id;
  }

  template <typename Record>
  std::vector<Record> all() {
    static const std::string sql = select_sql<Record>() + " ORDER BY id";
    sqlite::Query rows = connection_.query(sql.c_str());
    return read_records<Record>(rows);
  }

  template <typename Record, typename RecordProgress>
  std::vector<std::pair<Record, RecordProgress>> all_with_progress() {
    std::unordered_map<SequenceId, RecordProgress> progress;
    for (RecordProgress& row : all<RecordProgress>()) progress.emplace(row.id, std::move(row));
    std::vector<std::pair<Record, RecordProgress>> pairs;
    for (Record& record : all<Record>()) {
      RecordProgress& own = progress[record.id];
      pairs.emplace_back(std::move(record), std::move(own));
    }
    return pairs;
  }

  // One pass, with no sorting, counts everything and finds what was under way.
  void survey_deliveries(Snapshot& snapshot) {
    has_files_ = connection_.integer("SELECT 1 FROM messages WHERE file <> '' LIMIT 1") != 0;
    sqlite::Query rows = connection_.query(
        "SELECT id, state, queue, position, endpoint, size, kind = 1 AND inbound <> 0 "
        "FROM deliveries ORDER BY id");
    while (rows.step()) {
      Progress row;
      std::string_view endpoint;
      std::uint64_t size = 0;
      bool is_sequenced_request = false;
      rows.read(row.id, row.state, row.queue, row.position, endpoint, size, is_sequenced_request);
      if (static_cast<std::size_t>(row.state) >= state_count) continue;

      auto counts = snapshot.counts.find(endpoint);
      if (counts == snapshot.counts.end()) {
        counts = snapshot.counts.emplace(endpoint, StateCounts{}).first;
      }
      ++counts->second[static_cast<std::size_t>(row.state)];
      QueueTotals& totals = snapshot.queues[row.queue];
      ++totals.count;
      totals.size += size;
      totals.last_position = std::max(totals.last_position, row.position);

      const bool on_the_wire = row.state == State::sending || row.state == State::unacknowledged;
      const bool in_sequence = row.state == State::held || row.state == State::unconfirmed ||
                               (is_sequenced_request && row.state <= State::awaiting_reply);
      if (!on_the_wire && !in_sequence) continue;
      if (std::optional<Delivery> found = delivery(row.id)) {
        auto content = on_the_wire ? message(found->origin.message) : nullptr;
        snapshot.under_way.push_back({std::move(*found), std::move(content)});
      }
    }
  }

  std::shared_ptr<const Folder> folder_;
  sqlite::Connection connection_;
  SqliteInspection inspection_{connection_, *this};
  Epoch epoch_{};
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
