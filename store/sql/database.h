// The reads that SQLite and PostgreSQL share.
//
// A Dialect has:
//   Connection, whose query(sql) gives a TypedQuery;
//   own,        a condition that holds for the rows whose `endpoint` is this process's;
//   newest_id,  an expression for the highest id among a few rows;
//   damaged(cause), a Failure that adds the remedy;
//   in_span(select, at_rest), which narrows a SELECT of deliveries to a Span, bound as ?1 to ?4.
#pragma once

#include <array>
#include <string>
#include <unordered_map>
#include <utility>

#include "store/checksum.h"
#include "store/database.h"
#include "store/folder.h"
#include "store/sql/checked.h"

namespace rmproxy::store {

// Which deliveries a Snapshot has as calls or under way. One in no known state is to be set aside.
inline constexpr const char* under_way_sql =
    "(state IN (1, 2, 4, 10, 14) OR (kind = 1 AND inbound <> 0 AND state <= 3) OR "
    "state NOT BETWEEN 0 AND 15)";
static_assert(state_count == 16);

// What a delivery adds to its queue's size. Among the outcomes, only a reply still has its body.
inline constexpr const char* kept_size_sql =
    "CASE WHEN queue = -2 AND kind <> 2 THEN 0 ELSE size END";

constexpr bool is_on_the_wire(State state) {
  return state == State::sending || state == State::unacknowledged;
}

template <typename Record, typename Query>
Record read_record(Query& row) {
  Record record;
  for_each_column(record, [&](const char*, auto& field) { row.read(field); });
  return record;
}

template <typename Record, typename Query>
std::vector<Record> read_records(Query& rows) {
  std::vector<Record> records;
  while (rows.step()) records.push_back(read_record<Record>(rows));
  return records;
}

// With its body in the file of that name, or else in the row.
inline MessageRow row_of(const Message& message, std::string_view file = {}) {
  const bool is_inline = file.empty();
  const std::uint64_t of_body =
      message.file ? message.file->checksum() : checksum_of(message.head, message.tail);
  return {.id = message.id,
          .file = file,
          .head_size = message.head.size(),
          .checksum = checksum_of(message, of_body),
          .format = message.format,
          .content_type = message.content_type,
          .action = message.action,
          .relates_to = message.relates_to,
          .http_headers = message.http_headers,
          .http_status = message.http_status,
          .head = is_inline ? message.head : Bytes(),
          .tail = is_inline ? message.tail : Bytes()};
}

// Null if it is damaged.
inline std::shared_ptr<const Message> message_of(const MessageRow& row) {
  auto message = std::make_shared<Message>(Message{.id = row.id,
                                                   .format = row.format,
                                                   .content_type = std::string(row.content_type),
                                                   .head = row.head,
                                                   .tail = row.tail,
                                                   .action = std::string(row.action),
                                                   .relates_to = std::string(row.relates_to),
                                                   .http_headers = std::string(row.http_headers),
                                                   .http_status = row.http_status});
  return is_damaged(*message, row.checksum) ? nullptr : message;
}

// Counts deliveries that have one endpoint, state and queue.
inline void tally(Snapshot& snapshot, std::string_view endpoint, State state, QueueId queue,
                  const QueueTotals& group) {
  auto counts = snapshot.counts.find(endpoint);
  if (counts == snapshot.counts.end()) {
    counts = snapshot.counts.emplace(endpoint, StateCounts{}).first;
  }
  if (static_cast<std::size_t>(state) < state_count) {
    counts->second[static_cast<std::size_t>(state)] += group.count;
  }
  QueueTotals& totals = snapshot.queues[queue];
  totals.count += group.count;
  totals.size += group.size;
  totals.last_position = std::max(totals.last_position, group.last_position);
  if (queue != QueueId::history) return;
  QueueTotals& share = snapshot.history[tag_of(endpoint)];
  share.count += group.count;
  share.size += group.size;
}

template <typename Dialect, typename Interface = Database>
class SqlDatabase : public Interface {
 public:
  std::optional<Delivery> delivery(DeliveryId id) override {
    static const std::string sql = select_own<Delivery>() + " AND id = ?1";
    auto row = connection_.query(sql.c_str());
    if (!row.bind(id).step()) return std::nullopt;
    return read_record<Delivery>(row);
  }

  std::optional<DeliveryId> with_key(const std::string& key) override {
    static const std::string sql = newest_with("key");
    return newest(sql, key);
  }

  std::optional<DeliveryId> with_twin_key(const std::string& key) override {
    static const std::string sql = newest_with("twin_key");
    return newest(sql, key);
  }

  std::optional<DeliveryId> with_correlation(const std::string& correlation) override {
    static const std::string sql = newest_with("correlation");
    return newest(sql, correlation);
  }

  std::vector<Delivery> deliveries(const Span& span) override {
    static const auto sql = spans_of(select_sql<Delivery>());
    return read_span<Delivery>(sql, span);
  }

  std::vector<RetentionRow> retention_rows(const Span& span) override {
    static const auto sql = spans_of(select_sql<NamedRetentionRow>());
    std::vector<RetentionRow> rows;
    for (const auto& [row, endpoint] : read_span<NamedRetentionRow>(sql, span)) {
      rows.emplace_back(row).endpoint = tag_of(endpoint);
    }
    return rows;
  }

  std::vector<Delivery> sharing(MessageId message) override {
    static const std::string sql = select_sql<Delivery>() + " WHERE message = ?1 AND shared <> 0";
    auto rows = connection_.query(sql.c_str());
    return read_records<Delivery>(rows.bind(message));
  }

 protected:
  template <typename... Arguments>
  explicit SqlDatabase(const Arguments&... to_connect) : connection_(to_connect...) {}

  typename Dialect::Connection& connection() { return connection_; }

  template <typename Record>
  static std::string select_own() {
    return select_sql<Record>() + " WHERE " + Dialect::own;
  }

  // All of a Snapshot but its epoch and its deliveries.
  Snapshot read_records_of_snapshot() {
    static const std::string facts = select_sql<Checked<Fact>>();
    static const std::string security = select_own<Checked<SecurityRecord>>();
    Snapshot snapshot;
    for (Fact& fact : read_sound<Fact>(facts))
      snapshot.facts.emplace(fact.id, std::move(fact.value));
    snapshot.lanes = all_own<Lane>();
    snapshot.polls = all_own<Poll>();
    snapshot.conversations = all_own<Conversation>();
    snapshot.security = read_sound<SecurityRecord>(security);
    snapshot.inbound = all_with_progress<Inbound, InboundProgress>();
    snapshot.outbound = all_with_progress<Outbound, OutboundProgress>();
    return snapshot;
  }

  void note_under_way(Snapshot& snapshot, Delivery found) {
    auto content = is_on_the_wire(found.progress.state) || found.progress.state == State::waiting
                       ? this->message(found.origin.message)
                       : nullptr;
    snapshot.under_way.push_back({std::move(found), std::move(content)});
  }

 private:
  static std::string newest_with(const std::string& column) {
    return std::string("SELECT ") + Dialect::newest_id + " FROM deliveries WHERE " + column +
           " = ?1 AND " + column + " <> ''";
  }

  std::optional<DeliveryId> newest(const std::string& sql, const std::string& value) {
    auto row = connection_.query(sql.c_str());
    DeliveryId id{};
    if (row.bind(value).step()) row.read(id);
    return id == DeliveryId{} ? std::nullopt : std::optional(id);
  }

  static std::array<std::string, 2> spans_of(const std::string& select) {
    return {Dialect::in_span(select, false), Dialect::in_span(select, true)};
  }

  template <typename Record>
  std::vector<Record> read_span(const std::array<std::string, 2>& sql, const Span& span) {
    auto rows = connection_.query(sql[span.queue < QueueId::none ? 1 : 0].c_str());
    return read_records<Record>(rows.bind(span.queue, span.after, span.up_to, span.limit));
  }

  // No guess about a damaged sequence or lane is safe, so the store is refused.
  template <typename Record>
  std::vector<Record> read_sound(const std::string& sql) {
    std::vector<Record> records;
    for (auto rows = connection_.query(sql.c_str()); rows.step();) {
      auto row = read_record<Checked<Record>>(rows);
      if (is_damaged(row)) throw Dialect::damaged("a row of " + table<Record>() + " is damaged");
      records.push_back(std::move(row.record));
    }
    return records;
  }

  template <typename Record>
  std::vector<Record> all_own() {
    static const std::string sql = select_own<Checked<Record>>() + " ORDER BY id";
    return read_sound<Record>(sql);
  }

  template <typename Record, typename RecordProgress>
  std::vector<std::pair<Record, RecordProgress>> all_with_progress() {
    static const std::string sql = select_sql<Checked<RecordProgress>>();
    std::unordered_map<SequenceId, RecordProgress> progress;
    for (RecordProgress& row : read_sound<RecordProgress>(sql)) {
      progress.emplace(row.id, std::move(row));
    }
    std::vector<std::pair<Record, RecordProgress>> pairs;
    for (Record& record : all_own<Record>()) {
      RecordProgress& own = progress[record.id];
      pairs.emplace_back(std::move(record), std::move(own));
    }
    return pairs;
  }

  typename Dialect::Connection connection_;
};

}  // namespace rmproxy::store
