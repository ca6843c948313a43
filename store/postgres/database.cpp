// A node's connection for its batches and reads. A batch takes one round trip and one sync.
#include <fmt/core.h>

#include <unordered_map>

#include "base/log.h"
#include "base/text.h"
#include "store/going_back.h"
#include "store/postgres/schema.h"
#include "store/postgres/writes.h"
#include "store/shared_database.h"
#include "store/sql/database.h"
#include "store/sql/inspection.h"

namespace rmproxy::store {
namespace {

constexpr Duration batch_patience{60'000};
constexpr Duration revision_patience{3000};
constexpr std::uint64_t read_ahead_size = 1 << 20;

// The core counts ids up from this fact, and writes it as it goes. Here each node is given ranges
// of its own, and the stored fact is the end of the last range that was given out.
constexpr std::string_view id_counter = "reserved_ids";
constexpr std::int64_t ids_per_range = 4'000'000;
constexpr const char* next_range = R"sql(
UPDATE facts SET checksum = 0, value = convert_to(
  (((greatest(convert_from(value, 'UTF8')::bigint, ?2) + ?1 - 1) / ?1 + ?3) * ?1)::text, 'UTF8')
WHERE id = 'reserved_ids' RETURNING value)sql";

constexpr const char* first_facts = R"sql(
INSERT INTO facts VALUES ('reserved_ids', '0'), ('secret', convert_to(encode(
  sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())), 'hex'), 'UTF8'))
ON CONFLICT DO NOTHING)sql";

// A dump that is read in gets new tables, and a standby that is promoted a new timeline. Some hosts
// tell only of the first.
constexpr const char* find_lineage = R"sql(
DO $$ BEGIN
  PERFORM set_config('rmproxy.lineage', concat_ws(' ', 'facts'::regclass::oid, system_identifier,
    left(pg_walfile_name(pg_current_wal_lsn()), 8)), true) FROM pg_control_system();
EXCEPTION WHEN OTHERS THEN
  PERFORM set_config('rmproxy.lineage', 'facts'::regclass::oid::text, true);
END $$;
INSERT INTO facts VALUES ('lineage', convert_to(current_setting('rmproxy.lineage'), 'UTF8'))
ON CONFLICT DO NOTHING)sql";
constexpr const char* change_lineage = R"sql(
WITH changed AS (
  UPDATE facts SET checksum = 0, value = present
  FROM convert_to(current_setting('rmproxy.lineage'), 'UTF8') present
  WHERE id = 'lineage' AND value <> present RETURNING 1)
SELECT count(*) FROM changed)sql";
constexpr const char* mark_as_copied = R"sql(
INSERT INTO facts SELECT ?1, value FROM facts WHERE id = 'reserved_ids'
ON CONFLICT (id) DO UPDATE SET checksum = 0, value = excluded.value)sql";
// Ranges are given out ahead of the clock, so a copy's original may have been ahead too.
constexpr std::int64_t ranges_to_skip = 100;

constexpr const char* leasing = R"sql(
INSERT INTO leases SELECT unnest(?2), ?1
ON CONFLICT (endpoint) DO UPDATE SET epoch = ?1 WHERE leases.epoch IS NULL RETURNING endpoint)sql";

bool is_id_counter(const Write& write) {
  return std::holds_alternative<Fact>(write) && std::get<Fact>(write).id == id_counter;
}

struct PostgresDialect {
  using Connection = postgres::Connection;
  static constexpr const char* own =
      "endpoint = ANY ((SELECT current_setting('rmproxy.held')::bytea[])::bytea[])";
  // The sum keeps the planner from walking down the ids in search of a match.
  static constexpr const char* newest_id = "max(id + 0)";
  static constexpr std::size_t bodies_per_scan = 64;

  static Failure damaged(const std::string& cause) {
    return Failure(cause + "; restore a backup, or mend the row and set its checksum to 0");
  }

  static std::string in_span(const std::string& select, bool at_rest) {
    const std::string order = " ORDER BY position LIMIT ?4";
    const std::string span = select + " WHERE queue = ?1 AND position > ?2 AND position <= ?3";
    if (!at_rest) return span + " AND queue >= 0" + order;
    return "SELECT span.* FROM unnest(current_setting('rmproxy.held')::bytea[]) held, LATERAL (" +
           span + " AND queue < 0 AND endpoint = held" + order + ") span" + order;
  }
};

class PostgresInspection final : public SqlInspection<PostgresDialect> {
 public:
  using SqlInspection::SqlInspection;

  void begin_backup(const std::filesystem::path& /*file*/) override { throw no_backup(); }
  BackupProgress continue_backup() override { throw no_backup(); }
  void end_backup() override {}

 private:
  static Failure no_backup() { return Failure("the store is in PostgreSQL; use pg_dump"); }
};

class PostgresDatabase final : public SqlDatabase<PostgresDialect, SharedDatabase> {
 public:
  explicit PostgresDatabase(const Enrolment& enrolment)
      : SqlDatabase(enrolment.url, batch_patience),
        lease_(enrolment.lease),
        epoch_(enrolment.replacing) {
    postgres::begin_exclusively(connection());
    connection().execute(first_facts);
    check_lineage();
    connection().execute("COMMIT");
  }

  Snapshot load() override {
    connection()
        .query("UPDATE nodes SET expires_at = '-infinity' WHERE epoch = ?1")
        .bind(epoch_)
        .queue();
    postgres::Query row = connection().query(
        "INSERT INTO nodes (expires_at) VALUES (clock_timestamp() + ?1 * interval '1 ms') "
        "RETURNING epoch");
    row.bind(lease_.count()).step();
    row.read(epoch_);
    connection().execute(postgres::session_name_sql(epoch_));
    held_.clear();
    return survey({});
  }

  Snapshot take(const EndpointNames& wanted) override {
    fence();
    EndpointNames taken;
    postgres::Query rows = connection().query(leasing);
    rows.bind(epoch_).bind_array(postgres::Array::of(wanted));
    while (rows.step()) taken.emplace(rows.read_bytes());
    held_.insert(taken.begin(), taken.end());
    return survey(taken);
  }

  std::map<QueueId, QueueTotals> give_up(const EndpointNames& leaving) override {
    std::map<QueueId, QueueTotals> resting = count_resting(leaving);
    fence();
    connection()
        .query("UPDATE leases SET epoch = NULL WHERE epoch = ?1 AND endpoint = ANY (?2)")
        .bind(epoch_)
        .bind_array(postgres::Array::of(leaving))
        .step();
    for (const std::string& name : leaving) held_.erase(name);
    narrow_reads_to(held_);
    return resting;
  }

  void leave() override {
    connection().query("DELETE FROM nodes WHERE epoch = ?1").bind(epoch_).step();
  }

  const EndpointNames& held() const override { return held_; }
  bool is_short_of_ids() const override {
    return *id_ranges_.rbegin() + ids_per_range / 2 < ids_used_;
  }

  std::string endpoint_of(DeliveryId id) override {
    postgres::Query row = connection().query("SELECT endpoint FROM deliveries WHERE id = ?1");
    return row.bind(id).step() ? std::string(row.read_bytes()) : std::string();
  }

  Commit commit(Epoch epoch, const std::vector<Write>& writes) override {
    read_ahead_.clear();
    if (epoch != epoch_) return {Commit::Outcome::rejected, "the store has a newer owner"};
    if (writes.empty()) return {};
    for (const Write& write : writes) {
      if (is_id_counter(write) && !note_ids_used(std::get<Fact>(write).value)) {
        return {Commit::Outcome::rejected, "this node has run out of ids"};
      }
    }
    try {
      fence();
      postgres::send_writes(connection(), writes, is_id_counter);
    } catch (const postgres::Refused& refusal) {
      return {Commit::Outcome::rejected, refusal.what()};
    } catch (const Failure& failure) {
      return {Commit::Outcome::unknown, failure.what()};
    }
    return {};
  }

  void shrink() override {}  // Autovacuum does it.
  bool claims_body(const std::string& /*file*/) override { return false; }
  Inspection& inspection() override { return inspection_; }

  std::vector<Delivery> deliveries(const Span& span) override {
    std::vector<Delivery> page = SqlDatabase::deliveries(span);
    expected_.clear();
    for (const Delivery& delivery : page) expect(delivery);
    return page;
  }

  // Whoever reads a page of deliveries asks for their messages next, so those come together.
  std::shared_ptr<const Message> message(MessageId id) override {
    if (auto known = read_ahead_.extract(id)) return known.mapped();
    std::vector<MessageId> ids{id};
    std::uint64_t bytes = 0;
    for (auto next = expected_.find(id); next != expected_.end() && bytes < read_ahead_size;
         next = expected_.erase(next)) {
      ids.push_back(next->first);
      bytes += next->second;
    }
    static const std::string sql = select_sql<MessageRow>() + " WHERE id = ANY (?1)";
    postgres::Query rows = connection().query(sql);
    for (rows.bind_array(postgres::Array::of(ids)); rows.step();) {
      const auto row = read_record<MessageRow>(rows);
      read_ahead_[row.id] = message_of(row);
    }
    auto found = read_ahead_.extract(id);
    return found ? found.mapped() : nullptr;
  }

 private:
  void fence() { connection().query("SELECT fence(?1)").bind(epoch_).queue(); }
  void expect(const Delivery& delivery) {
    expected_[delivery.origin.message] = delivery.origin.size;
  }

  // Whether they lie in a range of ours.
  bool note_ids_used(const std::string& up_to) {
    ids_used_ = parse_integer<std::int64_t>(up_to).value_or(0);
    return id_ranges_.contains((ids_used_ - 1) / ids_per_range * ids_per_range);
  }

  // Gives the end of the last.
  std::int64_t pass_id_ranges(std::int64_t count) {
    const Instant now{Duration(
        connection().integer("SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint"))};
    postgres::Query row = connection().query(next_range);
    row.bind(ids_per_range).bind(id_floor(now)).bind(count);
    const auto end = row.step() ? parse_integer<std::int64_t>(row.read_bytes()) : std::nullopt;
    if (!end) throw Failure("its id counter is missing");
    return *end;
  }

  std::int64_t take_id_range() {
    return *id_ranges_.insert(pass_id_ranges(1) - ids_per_range).first;
  }

  // Nothing is lost if the standby was synchronous or the dump was the last word, so sequences
  // stay.
  void check_lineage() {
    connection().execute(find_lineage);
    if (connection().integer(change_lineage) == 0) return;
    connection().query(mark_as_copied).bind(std::string_view(last_copied_id_fact)).step();
    pass_id_ranges(ranges_to_skip);
    log::warning(
        {},
        "the database is a copy or a promoted standby: anything that was accepted after "
        "it was copied is gone from it, and what it holds is flagged as a possible repeat");
  }

  void narrow_reads_to(const EndpointNames& endpoints) {
    connection()
        .query("SELECT set_config('rmproxy.held', ?1::text, false)")
        .bind_array(postgres::Array::of(endpoints))
        .step();
  }

  std::map<QueueId, QueueTotals> count_resting(const EndpointNames& endpoints) {
    static const std::string sql = fmt::format(
        "SELECT queue, count(*), sum({})::bigint FROM deliveries "
        "WHERE queue < 0 AND queue IN (-1, -2, -3, -4) AND endpoint = ANY (?1) GROUP BY 1",
        kept_size_sql);
    std::map<QueueId, QueueTotals> resting;
    postgres::Query groups = connection().query(sql);
    for (groups.bind_array(postgres::Array::of(endpoints)); groups.step();) {
      QueueId queue{};
      QueueTotals group;
      groups.read(queue, group.count, group.size);
      resting.emplace(queue, group);
    }
    return resting;
  }

  Snapshot survey(const EndpointNames& endpoints) {
    narrow_reads_to(endpoints);
    Snapshot snapshot = read_records_of_snapshot();
    snapshot.epoch = epoch_;
    snapshot.facts[std::string(id_counter)] = std::to_string(take_id_range());
    snapshot.facts[id_range_fact] = "";
    if (!endpoints.empty()) survey_deliveries(snapshot);
    narrow_reads_to(held_);
    return snapshot;
  }

  void survey_deliveries(Snapshot& snapshot) {
    // These two do read the whole table.
    connection().execute("SET enable_seqscan = on");
    postgres::Query groups = connection().query(fmt::format(
        "SELECT endpoint, state, queue, count(*), sum({})::bigint, max(position) FROM deliveries "
        "WHERE {} GROUP BY 1, 2, 3",
        kept_size_sql, PostgresDialect::own));
    while (groups.step()) {
      std::string_view endpoint;
      State state{};
      QueueId queue{};
      QueueTotals group;
      groups.read(endpoint, state, queue, group.count, group.size, group.last_position);
      tally(snapshot, endpoint, state, queue, group);
    }
    std::vector<Delivery> under_way;
    const std::string sql = select_own<Delivery>() + " AND " + under_way_sql + " ORDER BY id + 0";
    for (postgres::Query rows = connection().query(sql); rows.step();) {
      auto found = read_record<Delivery>(rows);
      if (is_damaged(found) || !snapshot.take_as_call(found)) under_way.push_back(std::move(found));
    }
    connection().execute("SET enable_seqscan = off");

    for (const Delivery& delivery : under_way) {
      if (is_on_the_wire(delivery.progress.state)) expect(delivery);
    }
    for (Delivery& delivery : under_way) note_under_way(snapshot, std::move(delivery));
  }

  PostgresInspection inspection_{connection(), *this};
  Duration lease_;
  Epoch epoch_;
  EndpointNames held_;
  std::set<std::int64_t> id_ranges_;  // Where each starts.
  std::int64_t ids_used_ = 0;
  std::map<MessageId, std::uint64_t> expected_;  // With their sizes.
  std::unordered_map<MessageId, std::shared_ptr<const Message>> read_ahead_;
};

auto opening(const std::string& url, const auto& open) -> decltype(open()) {
  const Result<std::string> name = describe_database(url);
  if (!name) return name.error();
  try {
    return open();
  } catch (const Failure& failure) {
    return Error{fmt::format("cannot open the store {}: {}", *name, failure.what())};
  }
}

}  // namespace

Result<std::unique_ptr<SharedDatabase>> open_postgres(const Enrolment& enrolment) {
  return opening(enrolment.url, [&]() -> Result<std::unique_ptr<SharedDatabase>> {
    return std::unique_ptr<SharedDatabase>(std::make_unique<PostgresDatabase>(enrolment));
  });
}

// Facts that belong to no one node are changed under the lock that starting nodes take.
Result<> revise_facts(const std::string& url,
                      const std::function<std::vector<Write>(const Facts&)>& revise) {
  return opening(url, [&]() -> Result<> {
    postgres::Connection connection(url, revision_patience);
    postgres::begin_exclusively(connection);
    Facts facts;
    postgres::Query rows = connection.query("SELECT id, value FROM facts");
    for (Fact& fact : read_records<Fact>(rows)) facts.emplace(fact.id, std::move(fact.value));
    const std::vector<Write> writes = revise(facts);
    if (!writes.empty()) postgres::send_writes(connection, writes);
    connection.execute("COMMIT");
    return {};
  });
}

}  // namespace rmproxy::store
