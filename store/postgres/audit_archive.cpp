#include "store/postgres/audit_archive.h"

#include "store/postgres/connection.h"
#include "store/sql/database.h"

namespace rmproxy::store::audit {
namespace {

constexpr Duration archive_patience{30'000};

// A position is the time at which a block was begun, as the nodes' ids are in no order.
constexpr const char* start_of_stretch = R"sql(
SELECT begun_at FROM audit WHERE begun_at < ?1 ORDER BY begun_at DESC OFFSET 1000 LIMIT 1)sql";

constexpr const char* through_sieve = R"sql(
 WHERE begun_at < ?1 AND begun_at >= ?2 AND (
  EXISTS (SELECT FROM unnest(?3) wanted WHERE wanted BETWEEN lowest AND highest) OR
  EXISTS (SELECT FROM unnest(?4) clue WHERE position(clue IN entries) > 0))
ORDER BY begun_at DESC)sql";

// With what a row and its indexes take.
constexpr const char* newest_beyond_size = R"sql(
SELECT begun_at FROM (
  SELECT begun_at, sum(octet_length(entries) + 128) OVER (ORDER BY begun_at DESC) AS size
  FROM audit) blocks WHERE size > ?1 LIMIT 1)sql";

// Other nodes may be doing the same.
constexpr const char* remove_oldest = R"sql(
WITH gone AS (DELETE FROM audit WHERE id = ANY (ARRAY(
  SELECT id FROM audit WHERE begun_at < ?1 ORDER BY begun_at LIMIT 10000 FOR UPDATE SKIP LOCKED))
  RETURNING 1)
SELECT FROM gone LIMIT 1)sql";

class TableArchive final : public Archive {
 public:
  explicit TableArchive(const std::string& url) : connection_(url, archive_patience) {
    connection_.execute(
        "SET search_path = rmproxy; SET enable_seqscan = off; SET jit = off; "
        "SET default_transaction_isolation = 'read committed'");
  }

  Stretch read(Position before, const Sieve& sieve) override {
    Stretch stretch;
    postgres::Query start = connection_.query(start_of_stretch);
    if (start.bind(before).step()) start.read(stretch.next.emplace());

    postgres::Array messages = postgres::Array::of(sieve.messages);
    messages.bind(-1);  // An empty one would have no type.
    postgres::Query rows = connection_.query(select_sql<Checked<AuditBlock>>() + through_sieve);
    rows.bind(before, stretch.next.value_or(Position{}))
        .bind_array(std::move(messages))
        .bind_array(postgres::Array::of(sieve.clues));
    while (rows.step()) {
      auto row = read_record<Checked<AuditBlock>>(rows);
      if (is_damaged(row)) {
        ++stretch.damaged;
        continue;
      }
      const Position position{row.record.begun_at.time_since_epoch().count()};
      stretch.blocks.emplace_back(position,
                                  std::make_shared<const AuditBlock>(std::move(row.record)));
    }
    return stretch;
  }

  bool prune(Instant older_than, std::uint64_t max_size) override {
    Instant beyond_size{};
    postgres::Query row = connection_.query(newest_beyond_size);
    if (row.bind(max_size).step()) row.read(beyond_size);
    const Instant first_kept = std::max(older_than, beyond_size + Duration(1));
    while (connection_.query(remove_oldest).bind(first_kept).step()) {
    }
    return beyond_size >= older_than;
  }

 private:
  postgres::Connection connection_;
};

}  // namespace

std::unique_ptr<Archive> open_table(const std::string& url) {
  return std::make_unique<TableArchive>(url);
}

}  // namespace rmproxy::store::audit
