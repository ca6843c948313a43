// Maps records to tables, so that their SQL and their binding are written once.
#pragma once

#include <array>
#include <boost/describe.hpp>
#include <boost/mp11/algorithm.hpp>
#include <string>
#include <string_view>
#include <type_traits>

#include "store/database.h"
#include "store/hash.h"

namespace rmproxy::store {

// A Message as a row: a large body is named by `file`, and then `head` and `tail` are empty.
struct MessageRow {
  MessageId id{};
  std::string_view file;
  std::uint64_t head_size = 0;
  std::uint64_t checksum = 0;
  int format = 0;
  std::string_view content_type;
  std::string_view action;
  std::string_view relates_to;
  std::string_view http_headers;
  int http_status = 0;
  Bytes head;
  Bytes tail;
};

// A RetentionRow as it is read, before it has its tag.
struct NamedRetentionRow {
  RetentionRow row;
  std::string endpoint;
};

// The id comes first in each.
BOOST_DESCRIBE_STRUCT(MessageRow, (),
                      (id, file, head_size, checksum, format, content_type, action, relates_to,
                       http_headers, http_status, head, tail))
BOOST_DESCRIBE_STRUCT(Progress, (),
                      (id, state, queue, position, changed_at, attempts, redeliveries, doubts,
                       outbound, outbound_number, reply, kept, passed_over, cause, story, checksum))
BOOST_DESCRIBE_STRUCT(Origin, (),
                      (message, kind, endpoint, caller, accepted_at, size, secret, inbound,
                       inbound_number, reply_sequence, caller_message_id, caller_format,
                       caller_addressing, reply_address, reply_parameters, fault_address,
                       fault_parameters, withdrawable, key, twin_key, digest, correlation, source,
                       trail, shared))
BOOST_DESCRIBE_STRUCT(Delivery, (), (progress, origin))
BOOST_DESCRIBE_STRUCT(Placement, (), (id, queue))
BOOST_DESCRIBE_STRUCT(RetentionRow, (), (id, message, position, size, kept, kind, shared))
BOOST_DESCRIBE_STRUCT(NamedRetentionRow, (), (row, endpoint))
BOOST_DESCRIBE_STRUCT(Lane, (),
                      (id, kind, endpoint, caller, address, reply_sequence, cookies, ended_at))
BOOST_DESCRIBE_STRUCT(Inbound, (),
                      (id, identifier, role, endpoint, caller, rm_version, soap_version, addressing,
                       lane, acks_address, acks_parameters, offered, reply_sequence, http_headers,
                       created_at, expires_at, needs_tls, context))
BOOST_DESCRIBE_STRUCT(InboundProgress, (),
                      (id, phase, received, last_number, replies_numbered, last_reply_number))
BOOST_DESCRIBE_STRUCT(Outbound, (),
                      (id, identifier, endpoint, caller, scope, rm_version, soap_version,
                       addressing, address, parameters, acks_to, reply_to, paired, after_gap,
                       buffer_size, http_headers, cookies, created_at, retire_at, is_spent,
                       is_broken, inherits_loss, loss_told_at, loss_told_to_call_at, context))
BOOST_DESCRIBE_STRUCT(OutboundProgress, (), (id, phase, numbered, first_hole, requests))
BOOST_DESCRIBE_STRUCT(Poll, (),
                      (id, endpoint, caller, address, soap_version, addressing, http_headers))
BOOST_DESCRIBE_STRUCT(Conversation, (),
                      (id, endpoint, correlation, messages, started_at, expires_at))
BOOST_DESCRIBE_STRUCT(SecurityRecord, (), (id, endpoint, value, expires_at))
BOOST_DESCRIBE_STRUCT(AuditBlock, (), (id, begun_at, lowest, highest, entries))
BOOST_DESCRIBE_STRUCT(Fact, (), (id, value))

constexpr const char* table_of(const Message*) { return "messages"; }
constexpr const char* table_of(const MessageRow*) { return "messages"; }
constexpr const char* table_of(const Delivery*) { return "deliveries"; }
constexpr const char* table_of(const Progress*) { return "deliveries"; }
constexpr const char* table_of(const Placement*) { return "deliveries"; }
constexpr const char* table_of(const NamedRetentionRow*) { return "deliveries"; }
constexpr const char* table_of(const Lane*) { return "lanes"; }
constexpr const char* table_of(const Inbound*) { return "inbound"; }
constexpr const char* table_of(const InboundProgress*) { return "inbound_progress"; }
constexpr const char* table_of(const Outbound*) { return "outbound"; }
constexpr const char* table_of(const OutboundProgress*) { return "outbound_progress"; }
constexpr const char* table_of(const Poll*) { return "polls"; }
constexpr const char* table_of(const Conversation*) { return "conversations"; }
constexpr const char* table_of(const SecurityRecord*) { return "security_records"; }
constexpr const char* table_of(const AuditBlock*) { return "audit"; }
constexpr const char* table_of(const Fact*) { return "facts"; }

template <typename Record>
std::string table() {
  return table_of(static_cast<const Record*>(nullptr));
}

// Calls visit(name, field) for each column of `record`.
template <typename Record, typename Visit>
void for_each_column(Record& record, const Visit& visit) {
  using namespace boost::describe;
  boost::mp11::mp_for_each<describe_members<std::remove_const_t<Record>, mod_public>>(
      [&](auto member) {
        auto& field = record.*member.pointer;
        if constexpr (has_describe_members<std::remove_cvref_t<decltype(field)>>::value) {
          for_each_column(field, visit);
        } else {
          visit(member.name, field);
        }
      });
}

inline constexpr std::size_t max_columns = 64;

// Of each column's name and `word_for` its field. One at zero adds nothing, so a later format may
// add a column.
template <typename Record, typename WordFor>
std::uint64_t hash_of_columns(const Record& record, const WordFor& word_for) {
  static const std::vector<std::uint64_t> names = [&] {
    std::vector<std::uint64_t> hashes;
    for_each_column(record,
                    [&](const char* name, const auto&) { hashes.push_back(hash_of(name)); });
    return hashes;
  }();
  std::array<std::uint64_t, 2 * max_columns> words;
  std::size_t used = 0;
  auto name = names.begin();
  for_each_column(record, [&](const char*, const auto& field) {
    words.at(used) = *name++;
    words.at(used + 1) = word_for(field);
    if (words[used + 1] != 0) used += 2;
  });
  return hash_of_words({words.data(), used});
}

// Joins what `spell(name, "?n")` makes of each column, from the one numbered `first`.
template <typename Record, typename Spell>
std::string list_columns(const Spell& spell, int first = 1) {
  std::string list;
  int number = 0;
  const Record record{};
  for_each_column(record, [&](const char* name, const auto&) {
    if (++number < first) return;
    if (!list.empty()) list += ", ";
    list += spell(std::string(name), "?" + std::to_string(number));
  });
  return list;
}

template <typename Record>
std::string column_names() {
  return list_columns<Record>([](const std::string& name, const std::string&) { return name; });
}

template <typename Record>
std::string assignments() {
  return list_columns<Record>(
      [](const std::string& name, const std::string& value) { return name + " = " + value; }, 2);
}

template <typename Record>
std::string select_sql() {
  return "SELECT " + column_names<Record>() + " FROM " + table<Record>();
}

template <typename Record>
std::string insert_sql() {
  const std::string values =
      list_columns<Record>([](const std::string&, const std::string& value) { return value; });
  return "INSERT INTO " + table<Record>() + " (" + column_names<Record>() + ") VALUES (" + values +
         ")";
}

template <typename Record>
std::string upsert_sql() {
  return insert_sql<Record>() + " ON CONFLICT (id) DO UPDATE SET " + assignments<Record>();
}

template <typename Record>
std::string update_sql() {
  return "UPDATE " + table<Record>() + " SET " + assignments<Record>() + " WHERE id = ?1";
}

template <typename Record>
std::string delete_sql() {
  return "DELETE FROM " + table<Record>() + " WHERE id = ?1";
}

}  // namespace rmproxy::store
