#include "store/sqlite/redo_entry.h"

#include <algorithm>
#include <bit>
#include <boost/endian/conversion.hpp>

#include "store/damage.h"
#include "store/sql/checked.h"
#include "store/sql/database.h"

namespace rmproxy::store {
namespace {

// The byte that starts a value. One below these is a small integer, which most columns hold.
enum Tag : unsigned char { integer_tag = 252, empty_text_tag, text_tag, blob_tag };

// Ends an entry. It covers the statement, each integer and each length, so that damage cannot turn
// an entry on another row. Damage to text or a body is left for the row's own checksum to find.
class Seal {
 public:
  using Value = std::uint32_t;

  void clear() { count_ = 0; }
  void cover(std::uint64_t number) { numbers_.at(count_++) = number; }
  Value value() const { return static_cast<Value>(hash_of_words(numbers())); }
  bool matches(Value stored) const { return stored == value() || stored == format2_value(); }

 private:
  std::span<const std::uint64_t> numbers() const { return {numbers_.data(), count_}; }

  Value format2_value() const {
    std::uint64_t sum = 0;
    for (const std::uint64_t each : numbers())
      sum = (std::rotl(sum, 29) + each + 1) * format2_factor;
    return static_cast<Value>(sum >> 32);
  }

  // The statement, and a tag and a number for each column.
  std::array<std::uint64_t, 1 + 2 * max_columns> numbers_;
  std::size_t count_ = 0;
};

// The most that a value can take.
template <typename Field>
std::size_t room_for(const Field& field) {
  if constexpr (requires { field.size(); }) {
    return 1 + sizeof(std::uint32_t) + field.size();
  } else {
    return 1 + sizeof(std::int64_t);
  }
}

// Writes into room that has been made for it.
class EntryWriter : public TypedQuery<EntryWriter> {
 public:
  explicit EntryWriter(char* room) : end_(room) {}

  void bind_integer(std::int64_t value) {
    if (value >= 0 && value < integer_tag) return add(static_cast<unsigned char>(value));
    add(integer_tag);
    add(value);
  }
  void bind_text(std::string_view value) {
    value.empty() ? add(empty_text_tag) : add(text_tag, value);
  }
  void bind_blob(std::string_view value) { add(blob_tag, value); }

  template <typename Number>
  void add(Number number) {
    boost::endian::endian_store<Number, sizeof number, boost::endian::order::little>(
        reinterpret_cast<unsigned char*>(end_), number);
    end_ += sizeof number;
    seal_.cover(static_cast<std::uint64_t>(number));
  }
  const char* finish() {
    add(seal_.value());
    return end_;
  }

 private:
  void add(Tag tag, std::string_view bytes) {
    add(tag);
    add(static_cast<std::uint32_t>(bytes.size()));
    end_ += bytes.copy(end_, bytes.size());
  }

  char* end_;
  Seal seal_;
};

class EntryReader {
 public:
  explicit EntryReader(std::string_view entries) : rest_(entries) {}

  void run_all(sqlite::Connection& connection, const Statements& statements) {
    while (!rest_.empty()) {
      seal_.clear();
      const auto number = take<unsigned char>();
      expect(number < statements.size());
      sqlite::Query query = connection.query(statements[number].c_str());
      for (int left = query.parameter_count(); left > 0; --left) bind_next(query);
      expect(seal_.matches(take_uncovered<Seal::Value>()));
      query.step();
    }
  }

 private:
  static void expect(bool is_sound) {
    if (!is_sound) throw refusal_for("its redo log is damaged");
  }

  std::string_view take_bytes(std::size_t size) {
    expect(size <= rest_.size());
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  template <typename Number>
  Number take_uncovered() {
    return boost::endian::endian_load<Number, sizeof(Number), boost::endian::order::little>(
        reinterpret_cast<const unsigned char*>(take_bytes(sizeof(Number)).data()));
  }

  template <typename Number>
  Number take() {
    const auto number = take_uncovered<Number>();
    seal_.cover(static_cast<std::uint64_t>(number));
    return number;
  }

  void bind_next(sqlite::Query& query) {
    switch (const auto tag = take<unsigned char>()) {
      case integer_tag:
        return query.bind_integer(take<std::int64_t>());
      case empty_text_tag:
        return query.bind_text({});
      case text_tag:
        return query.bind_text(take_bytes(take<std::uint32_t>()));
      case blob_tag:
        return query.bind_blob(take_bytes(take<std::uint32_t>()));
      default:
        return query.bind_integer(tag);
    }
  }

  std::string_view rest_;
  Seal seal_;
};

// On a second run, the row that an entry inserts may be there already. A message never changes.
enum class Run { first, again };

template <typename Record>
std::string statement_for(const Record* /*kind*/, Run run) {
  if constexpr (std::is_same_v<Record, Message>) {
    return insert_sql<MessageRow>() + (run == Run::first ? "" : " ON CONFLICT DO NOTHING");
  } else if constexpr (std::is_same_v<Record, Delivery>) {
    return run == Run::first ? insert_sql<Delivery>() : upsert_sql<Delivery>();
  } else if constexpr (std::is_same_v<Record, Progress> || std::is_same_v<Record, Placement>) {
    return update_sql<Record>();
  } else {
    return upsert_sql<Checked<Record>>();
  }
}

template <typename Record>
std::string statement_for(const std::shared_ptr<const Record>* record, Run run) {
  return statement_for(record->get(), run);
}

template <typename Record>
std::string statement_for(const Erase<Record>* /*kind*/, Run /*run*/) {
  return delete_sql<Record>();
}

Statements statements_for(Run run) {
  Statements list;
  boost::mp11::mp_for_each<Write>(
      [&](const auto& kind) { list.push_back(statement_for(&kind, run)); });
  return list;
}

template <typename Record, typename Visit>
void for_each_value(const Record& record, const Visit& visit) {
  for_each_column(record, [&](const char*, const auto& field) { visit(field); });
}

template <typename Record, typename Visit>
void for_each_value(const Erase<Record>& erase, const Visit& visit) {
  visit(erase.id);
}

template <typename Record>
void append_record(std::string& entries, unsigned char statement, const Record& record) {
  std::size_t room = sizeof statement + sizeof(Seal::Value);
  for_each_value(record, [&](const auto& value) { room += room_for(value); });
  entries.resize(entries.size() + room);

  EntryWriter entry(&entries[entries.size() - room]);
  entry.add(statement);
  for_each_value(record, [&](const auto& value) { entry.bind(value); });
  entries.resize(static_cast<std::size_t>(entry.finish() - entries.data()));
}

template <NeedsChecksum Record>
void append_record(std::string& entries, unsigned char statement, const Record& record) {
  append_record(entries, statement, checked(record));
}

void append_record(std::string& entries, unsigned char statement, const Message& message) {
  append_record(entries, statement, row_of(message, message.file ? message.file->name() : ""));
}

template <typename Record>
void append_record(std::string& entries, unsigned char statement,
                   const std::shared_ptr<const Record>& record) {
  append_record(entries, statement, *record);
}

}  // namespace

const Statements& redo_statements() {
  static const Statements statements = statements_for(Run::first);
  return statements;
}

Statements repeatable_redo_statements() { return statements_for(Run::again); }

void append_entry(std::string& entries, const Write& write) {
  const auto statement = static_cast<unsigned char>(write.index());
  std::visit([&](const auto& record) { append_record(entries, statement, record); }, write);
}

void run_entries(sqlite::Connection& connection, const Statements& statements,
                 std::string_view entries) {
  EntryReader(entries).run_all(connection, statements);
}

}  // namespace rmproxy::store
