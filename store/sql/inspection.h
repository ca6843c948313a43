// The searches and checks that SQLite and PostgreSQL share. The Dialect is that of sql/database.h,
// and also says in bodies_per_scan how many rows a search of bodies may ask for at once.
#pragma once

#include <fmt/core.h>

#include <array>
#include <limits>
#include <map>

#include "store/causes.h"
#include "store/checksum.h"
#include "store/database.h"
#include "store/inspection.h"

namespace rmproxy::store {

template <typename Dialect>
class SqlInspection : public Inspection {
 public:
  SqlInspection(typename Dialect::Connection& connection, Reader& reader)
      : connection_(connection), reader_(reader) {}

  Scanned scan(const Scan& scan) override {
    const Filter& filter = scan.filter;
    const DeliveryId start = scan.newest_first && scan.after == DeliveryId{}
                                 ? DeliveryId{std::numeric_limits<std::int64_t>::max()}
                                 : scan.after;
    const Bytes clue(std::string(longest_plain_word(filter.value)));
    const Bytes character_reference(nullptr, "&#");
    const Bytes cdata(nullptr, "<![CDATA[");
    const std::string as_key = "Idempotency-Key:" + filter.value + '\n';
    const std::size_t most_rows = filter.value.empty() ? rows_per_scan : Dialect::bodies_per_scan;
    auto rows = connection_.query(scan_sql(filter.state >= State::held, scan.newest_first));
    rows.bind(start, filter.state ? static_cast<int>(*filter.state) : -1, filter.endpoint,
              filter.sequence, filter.value, as_key, clue, character_reference, cdata,
              most_rows + 1);

    Scanned scanned;
    DeliveryId id{};
    std::uint64_t bytes = 0;
    for (std::size_t seen = 0; rows.step(); ++seen) {
      if (seen == most_rows || bytes > bytes_per_scan || scanned.matches.size() >= scan.limit) {
        scanned.next = id;
        break;
      }
      std::uint64_t size = 0;
      std::string_view cause;
      bool matches = false;
      rows.read(id, size, cause, matches);
      matches = matches && is_cause(cause, filter.cause);
      if (!filter.value.empty()) bytes += size;
      if (std::optional<Delivery> row = matches ? reader_.delivery(id) : std::nullopt) {
        scanned.matches.push_back(std::move(*row));
      }
    }
    return scanned;
  }

  std::vector<CauseCount> causes(State state, std::size_t sample) override {
    static const std::string sql = fmt::format(
        "SELECT endpoint, cause, count(*), min(id) FROM (SELECT id, endpoint, cause FROM "
        "deliveries WHERE state >= 10 AND state = ?1 AND {} ORDER BY id LIMIT ?2) AS sample "
        "GROUP BY endpoint, cause",
        Dialect::own);
    auto rows = connection_.query(sql.c_str());
    rows.bind(state, sample);
    std::vector<CauseCount> found;
    std::map<std::pair<std::string, std::string>, std::size_t> places;
    while (rows.step()) {
      CauseCount same{.state = state};
      rows.read(same.endpoint, same.cause, same.count, same.first);
      const auto [place, is_new] =
          places.try_emplace({same.endpoint, pattern_of(same.cause)}, found.size());
      if (is_new) {
        found.push_back(std::move(same));
        continue;
      }
      CauseCount& alike = found[place->second];
      alike.cause = place->first.second;
      alike.count += same.count;
      alike.first = std::min(alike.first, same.first);
    }
    return found;
  }

  DeliveryId newest() override {
    return DeliveryId{connection_.integer("SELECT max(id) FROM deliveries")};
  }

  std::vector<std::string> find_damage() override {
    std::vector<std::string> damage;
    // A settled message's body goes before its record does, so only the others must have one.
    auto rows = connection_.query(
        "SELECT id, message, queue > 0 AND queue NOT IN (SELECT id FROM lanes) FROM deliveries "
        "WHERE queue <> ?1");
    rows.bind(QueueId::outcomes);
    while (rows.step()) {
      std::int64_t id = 0;
      MessageId message{};
      bool lacks_lane = false;
      rows.read(id, message, lacks_lane);
      const std::optional<Delivery> record = reader_.delivery(DeliveryId{id});
      if (record && is_damaged(*record)) {
        damage.push_back(fmt::format("message {}: its record is damaged", id));
      }
      if (lacks_lane) damage.push_back(fmt::format("message {}: its lane is missing", id));
      if (!reader_.message(message)) {
        damage.push_back(fmt::format("message {}: its body is damaged or missing", id));
      }
    }
    return damage;
  }

 protected:
  typename Dialect::Connection& connection() { return connection_; }

 private:
  // What one call may look at.
  static constexpr std::size_t rows_per_scan = 2000;
  static constexpr std::uint64_t bytes_per_scan = 1 << 20;

  // A body that has the value has this as it stands, unless a character reference or a CDATA
  // section breaks it up.
  static std::string_view longest_plain_word(std::string_view value) {
    constexpr std::string_view spelt_variously = "&<>\"' \t\r\n";
    std::string_view longest;
    while (!value.empty()) {
      const std::string_view word = value.substr(0, value.find_first_of(spelt_variously));
      if (word.size() > longest.size()) longest = word;
      value.remove_prefix(std::min(value.size(), word.size() + 1));
    }
    return longest;
  }

  // Of the HTTP headers and the envelope's Header only the Idempotency-Key is searched, so that a
  // search cannot be used to guess credentials.
  static constexpr const char* scan_template = R"sql(
SELECT id, size, cause,
  CASE WHEN {} AND (?2 < 0 OR state = ?2) AND (?3 = '' OR endpoint = ?3)
    AND (?4 = 0 OR inbound = ?4 OR outbound = ?4)
    AND (?5 = '' OR caller_message_id = ?5 OR instr(correlation, '"' || ?5 || '"') > 0 OR EXISTS (
      SELECT 1 FROM messages WHERE messages.id = deliveries.message AND (
        relates_to = ?5 OR instr(lower(http_headers), lower(?6)) > 0 OR file <> ''
        OR instr(tail, ?7) > 0 OR instr(tail, ?8) > 0 OR instr(tail, ?9) > 0)))
  THEN 1 ELSE 0 END
FROM deliveries WHERE {} id {} ?1 ORDER BY id {} LIMIT ?10)sql";

  static const char* scan_sql(bool rare_state, bool newest_first) {
    constexpr const char* by_index = "state >= 10 AND state = ?2 AND";
    static const std::array<std::string, 4> variants = {
        fmt::format(scan_template, Dialect::own, "", ">", "ASC"),
        fmt::format(scan_template, Dialect::own, "", "<", "DESC"),
        fmt::format(scan_template, Dialect::own, by_index, ">", "ASC"),
        fmt::format(scan_template, Dialect::own, by_index, "<", "DESC")};
    return variants.at((rare_state ? 2 : 0) + (newest_first ? 1 : 0)).c_str();
  }

  typename Dialect::Connection& connection_;
  Reader& reader_;
};

}  // namespace rmproxy::store
