#include "store/redo_entry.h"

#include <array>
#include <boost/endian/conversion.hpp>

#include "store/columns.h"
#include "store/sql_database.h"

namespace rmproxy::store {
namespace {

// The byte that starts a value. One below these is a small integer, which most columns hold.
enum Tag : unsigned char { integer_tag = 251, empty_text_tag, text_tag, blob_tag, end_tag };

class EntryWriter : public TypedQuery<EntryWriter> {
 public:
  explicit EntryWriter(std::string& out) : out_(out) {}

  void bind_integer(std::int64_t value) {
    if (value >= 0 && value < integer_tag) return add(static_cast<unsigned char>(value));
    add(integer_tag, value);
  }
  void bind_text(std::string_view value) {
    value.empty() ? add(empty_text_tag) : add_bytes(text_tag, value);
  }
  void bind_blob(std::string_view value) { add_bytes(blob_tag, value); }
  void add(unsigned char byte) { out_ += static_cast<char>(byte); }

 private:
  template <typename Number>
  void add(Tag tag, Number number) {
    std::array<unsigned char, 1 + sizeof number> bytes{tag};
    boost::endian::endian_store<Number, sizeof number, boost::endian::order::little>(&bytes[1],
                                                                                     number);
    out_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  void add_bytes(Tag tag, std::string_view value) {
    add(tag, static_cast<std::uint32_t>(value.size()));
    out_ += value;
  }

  std::string& out_;
};

class EntryReader {
 public:
  explicit EntryReader(std::string_view entries) : rest_(entries) {}

  void run_all(sqlite::Connection& connection, const Statements& statements) {
    while (!rest_.empty()) {
      const auto number = take<unsigned char>();
      expect(number < statements.size());
      sqlite::Query query = connection.query(statements[number].c_str());
      for (int left = query.parameter_count(); left > 0; --left) bind_next(query);
      expect(take<unsigned char>() == end_tag);
      query.step();
    }
  }

 private:
  static void expect(bool is_sound) {
    if (!is_sound) throw Failure("its redo log is damaged; restore a backup");
  }

  std::string_view take_bytes(std::size_t size) {
    expect(size <= rest_.size());
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  template <typename Number>
  Number take() {
    return boost::endian::endian_load<Number, sizeof(Number), boost::endian::order::little>(
        reinterpret_cast<const unsigned char*>(take_bytes(sizeof(Number)).data()));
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
        expect(tag != end_tag);
        return query.bind_integer(tag);
    }
  }

  std::string_view rest_;
};

template <typename Record>
std::string statement_for(const Record* /*kind*/) {
  if constexpr (std::is_same_v<Record, Message>) {
    return insert_sql<MessageRow>();
  } else if constexpr (std::is_same_v<Record, Delivery>) {
    return insert_sql<Delivery>();
  } else if constexpr (std::is_same_v<Record, Progress> || std::is_same_v<Record, Placement>) {
    return update_sql<Record>();
  } else {
    return upsert_sql<Record>();
  }
}

template <typename Record>
std::string statement_for(const std::shared_ptr<const Record>* record) {
  return statement_for(record->get());
}

template <typename Record>
std::string statement_for(const Erase<Record>* /*kind*/) {
  return delete_sql<Record>();
}

template <typename Record>
void bind_values(EntryWriter& entry, const Record& record) {
  for_each_column(record, [&](const char*, const auto& field) { entry.bind(field); });
}

void bind_values(EntryWriter& entry, const Message& message) {
  bind_values(entry, row_of(message, message.file ? message.file->name() : std::string()));
}

template <typename Record>
void bind_values(EntryWriter& entry, const std::shared_ptr<const Record>& record) {
  bind_values(entry, *record);
}

template <typename Record>
void bind_values(EntryWriter& entry, const Erase<Record>& erase) {
  entry.bind(erase.id);
}

}  // namespace

const Statements& redo_statements() {
  static const Statements statements = [] {
    Statements list;
    boost::mp11::mp_for_each<Write>(
        [&](const auto& kind) { list.push_back(statement_for(&kind)); });
    return list;
  }();
  return statements;
}

void append_entry(std::string& entries, const Write& write) {
  EntryWriter entry(entries);
  entry.add(static_cast<unsigned char>(write.index()));
  std::visit([&](const auto& record) { bind_values(entry, record); }, write);
  entry.add(end_tag);
}

void run_entries(sqlite::Connection& connection, const Statements& statements,
                 std::string_view entries) {
  EntryReader(entries).run_all(connection, statements);
}

}  // namespace rmproxy::store
