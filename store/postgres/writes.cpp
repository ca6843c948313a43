#include "store/postgres/writes.h"

#include <map>
#include <unordered_map>
#include <utility>

#include "store/sql/database.h"

namespace rmproxy::store::postgres {
namespace {

template <typename Record>
std::string arrays_as_rows() {
  return "unnest(" +
         list_columns<Record>([](const std::string&, const std::string& array) { return array; }) +
         ") AS excluded (" + column_names<Record>() + ")";
}

template <typename Record>
std::string assignments_from_arrays() {
  return list_columns<Record>(
      [](const std::string& name, const std::string&) { return name + " = excluded." + name; }, 2);
}

template <typename Record>
std::string statement_for() {
  const std::string name = table<Record>();
  if (std::is_same_v<Record, Progress> || std::is_same_v<Record, Placement>) {
    return "UPDATE " + name + " SET " + assignments_from_arrays<Record>() + " FROM " +
           arrays_as_rows<Record>() + " WHERE " + name + ".id = excluded.id";
  }
  std::size_t count = 0;
  const Record record{};
  for_each_column(record, [&](const char*, const auto&) { ++count; });
  std::string insert = insert_arrays_sql(name, column_names<Record>(), count);
  if (std::is_same_v<Record, MessageRow> || std::is_same_v<Record, Delivery>) return insert;
  return insert + " ON CONFLICT (id) DO UPDATE SET " + assignments_from_arrays<Record>();
}

template <typename Id>
std::int64_t as_number(const Id& id) {
  if constexpr (std::is_enum_v<Id>) {
    return static_cast<std::int64_t>(id);
  } else if constexpr (std::is_same_v<Id, std::string>) {
    return static_cast<std::int64_t>(hash_of(id));  // Two that collide only wait for each other.
  } else {
    return 0;  // No id has another type.
  }
}

// The rows of one kind of write, gathered by column.
struct Statement {
  const std::string* sql = nullptr;
  std::vector<Array> columns;
};

// Writes to different rows commute, so each stage holds at most one write to a row, and within a
// stage those of a kind go together.
class Stages {
 public:
  explicit Stages(Connection& connection) : connection_(connection) {}

  void add(const Write& write) {
    kind_ = write.index();
    std::visit([this](const auto& record) { gather(record); }, write);
  }

  void send() {
    for (auto& [place, statement] : statements_) {
      Query query = connection_.query(*statement.sql);
      for (Array& column : statement.columns) query.bind_array(std::move(column));
      query.queue();
    }
    statements_.clear();
    next_stage_.clear();
  }

 private:
  template <typename Record>
  Statement& statement_on(std::int64_t id) {
    const std::size_t stage = next_stage_[table_of(static_cast<const Record*>(nullptr))][id]++;
    return statements_[{stage, kind_}];
  }

  template <typename Record>
  void gather(const std::shared_ptr<const Record>& record) {
    gather(*record);
  }

  template <NeedsChecksum Record>
  void gather(const Record& record) {
    gather(checked(record));
  }

  void gather(const Message& message) { gather(row_of(message)); }

  template <typename Record>
  void gather(const Erase<Record>& erase) {
    static const std::string sql = "DELETE FROM " + table<Record>() + " WHERE id = ANY (?1)";
    Statement& statement = statement_on<Record>(as_number(erase.id));
    statement.sql = &sql;
    statement.columns.resize(1);
    statement.columns.front().bind(erase.id);
  }

  template <typename Record>
  void gather(const Record& record) {
    static const std::string sql = statement_for<Record>();
    Statement* statement = nullptr;
    std::size_t index = 0;
    std::size_t bytes = 0;
    for_each_column(record, [&](const char*, const auto& field) {
      if (index == 0) statement = &statement_on<Record>(as_number(field));
      if (index == statement->columns.size()) statement->columns.emplace_back();
      bytes += statement->columns[index++].bind(field).bytes();
    });
    statement->sql = &sql;
    if (bytes >= statement_size) send();
  }

  Connection& connection_;
  std::size_t kind_ = 0;
  std::map<std::pair<std::size_t, std::size_t>, Statement> statements_;  // By stage and kind.
  std::map<std::string_view, std::unordered_map<std::int64_t, std::size_t>> next_stage_;
};

}  // namespace

std::string insert_arrays_sql(const std::string& table, const std::string& columns,
                              std::size_t count) {
  std::string arrays = "?1";
  for (std::size_t number = 2; number <= count; ++number) arrays += ", ?" + std::to_string(number);
  return "INSERT INTO " + table + " (" + columns + ") SELECT * FROM unnest(" + arrays + ")";
}

void send_writes(Connection& connection, const std::vector<Write>& writes,
                 bool (*is_left_out)(const Write&)) {
  Stages stages(connection);
  for (const Write& write : writes) {
    if (is_left_out == nullptr || !is_left_out(write)) stages.add(write);
  }
  stages.send();
  connection.sync();
}

}  // namespace rmproxy::store::postgres
