#include "store/sqlite_inspection.h"

#include <fmt/core.h>

#include <array>
#include <limits>

namespace rmproxy::store {
namespace {

// What one call may look at.
constexpr std::size_t rows_per_scan = 2000;
constexpr std::uint64_t bytes_per_scan = 1 << 20;
constexpr int pages_per_backup_step = 256;

// Of the HTTP headers and the envelope's Header only the Idempotency-Key is searched, so that a
// search cannot be used to guess credentials.
constexpr const char* scan_template = R"sql(
SELECT id, size,
  CASE WHEN (?2 < 0 OR state = ?2) AND (?3 = '' OR endpoint = ?3) AND (?4 = '' OR cause = ?4)
    AND (?5 = 0 OR inbound = ?5 OR outbound = ?5)
    AND (?6 = '' OR caller_message_id = ?6 OR instr(correlation, '"' || ?6 || '"') OR EXISTS (
      SELECT 1 FROM messages WHERE messages.id = deliveries.message AND (
        relates_to = ?6 OR instr(lower(http_headers), lower('Idempotency-Key:' || ?6 || char(10)))
        OR instr(tail, ?7) OR instr(tail, ?8) OR instr(tail, ?9))))
  THEN 1 ELSE 0 END
FROM deliveries WHERE {} id {} ?1 ORDER BY id {})sql";

const char* scan_sql(bool rare_state, bool newest_first) {
  constexpr const char* by_index = "state >= 10 AND state = ?2 AND";
  static const std::array<std::string, 4> variants = {
      fmt::format(scan_template, "", ">", "ASC"), fmt::format(scan_template, "", "<", "DESC"),
      fmt::format(scan_template, by_index, ">", "ASC"),
      fmt::format(scan_template, by_index, "<", "DESC")};
  return variants.at((rare_state ? 2 : 0) + (newest_first ? 1 : 0)).c_str();
}

}  // namespace

Scanned SqliteInspection::scan(const Scan& scan) {
  const Filter& filter = scan.filter;
  const DeliveryId start = scan.newest_first && scan.after == DeliveryId{}
                               ? DeliveryId{std::numeric_limits<std::int64_t>::max()}
                               : scan.after;
  const Bytes as_text('>' + filter.escaped_value + '<');
  const Bytes in_quotes('"' + filter.escaped_value + '"');
  const Bytes in_apostrophes('\'' + filter.escaped_value + '\'');
  sqlite::Query rows = connection_.query(scan_sql(filter.state >= State::held, scan.newest_first));
  rows.bind(start, filter.state ? static_cast<int>(*filter.state) : -1, filter.endpoint,
            filter.cause, filter.sequence, filter.value, as_text, in_quotes, in_apostrophes);

  Scanned scanned;
  DeliveryId id{};
  std::uint64_t bytes = 0;
  for (std::size_t seen = 0; rows.step(); ++seen) {
    if (seen == rows_per_scan || bytes > bytes_per_scan || scanned.matches.size() >= scan.limit) {
      scanned.next = id;
      break;
    }
    std::uint64_t size = 0;
    bool matches = false;
    rows.read(id, size, matches);
    if (!filter.value.empty()) bytes += size;
    if (std::optional<Delivery> row = matches ? reader_.delivery(id) : std::nullopt) {
      scanned.matches.push_back(std::move(*row));
    }
  }
  return scanned;
}

std::vector<CauseCount> SqliteInspection::causes(State state, std::size_t sample) {
  sqlite::Query rows = connection_.query(
      "SELECT endpoint, cause, count(*), min(id) FROM (SELECT id, endpoint, cause FROM deliveries "
      "WHERE state >= 10 AND state = ?1 ORDER BY id LIMIT ?2) GROUP BY endpoint, cause");
  rows.bind(state, sample);
  std::vector<CauseCount> found;
  while (rows.step()) {
    CauseCount& group = found.emplace_back(CauseCount{.state = state});
    rows.read(group.endpoint, group.cause, group.count, group.first);
  }
  return found;
}

DeliveryId SqliteInspection::newest() {
  return DeliveryId{connection_.integer("SELECT max(id) FROM deliveries")};
}

void SqliteInspection::begin_backup(const std::filesystem::path& file) {
  if (backup_) throw Failure("another backup is being made");
  backup_ = std::make_unique<sqlite::Backup>(connection_, file);
}

BackupProgress SqliteInspection::continue_backup() {
  if (!backup_) throw Failure("the store was reopened while it was being copied");
  return backup_->step(pages_per_backup_step);
}

std::vector<std::string> SqliteInspection::find_damage() {
  std::vector<std::string> damage;
  sqlite::Query verdicts = connection_.query("PRAGMA integrity_check");
  while (verdicts.step()) verdicts.read(damage.emplace_back());
  std::erase(damage, "ok");
  if (!damage.empty()) return damage;

  // A settled message's body goes before its record does, so only the others must have one.
  sqlite::Query rows = connection_.query(
      "SELECT id, message, queue > 0 AND queue NOT IN (SELECT id FROM lanes) FROM deliveries "
      "WHERE queue <> ?1");
  rows.bind(QueueId::outcomes);
  while (rows.step()) {
    std::int64_t id = 0;
    MessageId message{};
    bool lacks_lane = false;
    rows.read(id, message, lacks_lane);
    if (lacks_lane) damage.push_back(fmt::format("message {}: its lane is missing", id));
    if (!reader_.message(message)) {
      damage.push_back(fmt::format("message {}: its body is damaged or missing", id));
    }
  }
  return damage;
}

}  // namespace rmproxy::store
