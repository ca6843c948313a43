// Moves a SQLite store into PostgreSQL. It goes by SQLite's own list of tables and columns, so
// that none can be forgotten.
#include <fmt/format.h>

#include "store/audit/search.h"
#include "store/folder.h"
#include "store/postgres/schema.h"
#include "store/postgres/writes.h"
#include "store/shared_database.h"
#include "store/sqlite/connection.h"
#include "store/sqlite/database.h"

namespace rmproxy::store {
namespace {

constexpr Duration migration_patience{600'000};
constexpr std::size_t blocks_at_once = 1000;

constexpr const char* signs_of_use = R"sql(
SELECT EXISTS (SELECT FROM deliveries) OR EXISTS (SELECT FROM lanes) OR EXISTS (SELECT FROM inbound)
  OR EXISTS (SELECT FROM outbound) OR EXISTS (SELECT FROM polls)
  OR EXISTS (SELECT FROM conversations) OR EXISTS (SELECT FROM security_records))sql";

// An endpoint that no node is configured for still needs one to show its messages.
constexpr const char* list_endpoints = R"sql(
INSERT INTO leases (endpoint) SELECT endpoint FROM deliveries UNION SELECT endpoint FROM inbound
  UNION SELECT endpoint FROM outbound UNION SELECT endpoint FROM security_records
  ON CONFLICT DO NOTHING)sql";

class Migration {
 public:
  Migration(const Folder& folder, const std::string& url)
      : folder_(folder),
        source_(folder.database_file(), nullptr),
        target_(url, migration_patience) {}

  std::uint64_t run() {
    postgres::begin_exclusively(target_);
    if (!was_done_before()) copy();
    const std::int64_t count = source_.integer("SELECT count(*) FROM deliveries");
    target_.execute("COMMIT");
    return static_cast<std::uint64_t>(count);
  }

 private:
  // An earlier run may have been cut short between its commit and the renaming.
  bool was_done_before() {
    sqlite::Query marks =
        source_.query("SELECT id, value FROM facts WHERE id IN ('secret', 'epoch')");
    int matching = 0;
    for (Fact fact; marks.step();) {
      marks.read(fact.id, fact.value);
      postgres::Query same = target_.query("SELECT 1 FROM facts WHERE id = ?1 AND value = ?2");
      matching += same.bind(fact.id, fact.value).step() ? 1 : 0;
    }
    return matching == 2;
  }

  void copy() {
    target_.execute("LOCK nodes; DELETE FROM nodes WHERE expires_at < clock_timestamp()");
    if (target_.integer("SELECT count(*) FROM nodes") != 0) {
      throw Failure("nodes are running on that database; stop them first");
    }
    if (target_.integer(signs_of_use) != 0) {
      throw Failure("that database already holds messages or sequences; use an empty one");
    }
    target_.execute("DELETE FROM facts");
    sqlite::Query tables = source_.query(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND "
        "name NOT LIKE 'redo%'");
    for (std::string name; tables.step();) {
      tables.read(name);
      copy_table(name);
    }
    copy_body_files();
    copy_audit_trail();
    target_.execute(list_endpoints);
  }

  void copy_table(const std::string& table) {
    std::vector<std::string> names;
    std::vector<bool> is_integer;
    sqlite::Query columns =
        source_.query("SELECT name, type LIKE '%INT%' FROM pragma_table_info(?1)");
    for (columns.bind(table); columns.step();) {
      columns.read(names.emplace_back());
      is_integer.push_back(columns.read_integer() != 0);
    }
    const std::string list = fmt::format("{}", fmt::join(names, ", "));
    const std::string insert = postgres::insert_arrays_sql(table, list, names.size());
    sqlite::Query rows = source_.query_copy(fmt::format("SELECT {} FROM {}", list, table));
    for (bool has_row = rows.step(); has_row;) {
      std::vector<postgres::Array> arrays(names.size());
      for (std::size_t bytes = 0; has_row && bytes < postgres::statement_size;
           has_row = rows.step()) {
        bytes = 0;
        for (std::size_t i = 0; i < arrays.size(); ++i) {
          is_integer[i] ? arrays[i].bind(rows.read_integer()) : arrays[i].bind(rows.read_bytes());
          bytes += arrays[i].bytes();
        }
      }
      postgres::Query query = target_.query(insert);
      for (postgres::Array& array : arrays) query.bind_array(std::move(array));
      query.step();
    }
  }

  // A file that is damaged stays so, and its checksum still shows it.
  void copy_body_files() {
    sqlite::Query rows = source_.query("SELECT id, file, head_size FROM messages WHERE file <> ''");
    while (rows.step()) {
      MessageId id{};
      std::string_view file;
      std::size_t head_size = 0;
      rows.read(id, file, head_size);
      const Result<Bytes> body = folder_.read_body(file);
      if (!body) throw Failure(body.error().message);
      head_size = std::min(head_size, body->size());
      target_.query("UPDATE messages SET file = '', head = ?2, tail = ?3 WHERE id = ?1")
          .bind(id, body->slice(0, head_size), body->slice(head_size))
          .step();
    }
  }

  void copy_audit_trail() {
    std::vector<Write> blocks;
    audit::for_each_block(*audit::open_files(folder_.audit()), [&](const AuditBlock& block) {
      blocks.emplace_back(block);
      if (blocks.size() == blocks_at_once)
        postgres::send_writes(target_, std::exchange(blocks, {}));
    });
    if (!blocks.empty()) postgres::send_writes(target_, blocks);
  }

  const Folder& folder_;
  sqlite::Connection source_;
  postgres::Connection target_;
};

}  // namespace

Result<std::uint64_t> migrate_to_postgres(const std::filesystem::path& path,
                                          const std::string& url) {
  const Result<std::string> name = describe_database(url);
  if (!name) return name.error();
  if (!has_sqlite_store(path)) return Error{"there is no SQLite store in " + path.string()};
  const Result<std::shared_ptr<Folder>> folder = Folder::open(path);
  if (!folder) return folder.error();
  if (const auto up_to_date = open_sqlite(*folder); !up_to_date) return up_to_date.error();
  try {
    const std::uint64_t count = Migration(**folder, url).run();
    const std::filesystem::path file = (*folder)->database_file();
    std::filesystem::rename(file, file.string() + ".migrated");
    std::filesystem::remove(file.string() + redo_suffix);  // It would tell of a lost database.
    return count;
  } catch (const std::runtime_error& failure) {
    return Error{fmt::format("cannot move {} to {}: {}", path.string(), *name, failure.what())};
  }
}

}  // namespace rmproxy::store
