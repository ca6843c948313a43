// The row of any record but a message or a delivery, which have checksums of their own.
#pragma once

#include <array>
#include <vector>

#include "store/checksum.h"
#include "store/columns.h"

namespace rmproxy::store {

template <typename Record>
concept NeedsChecksum =
    boost::mp11::mp_contains<boost::mp11::mp_list<Lane, Inbound, InboundProgress, Outbound,
                                                  OutboundProgress, Poll, Conversation, Fact>,
                             Record>::value;

template <typename Record>
struct Checked {
  Record record;
  std::uint64_t checksum = 0;  // Zero in a row from format 2, or one that was mended by hand.

  BOOST_DESCRIBE_CLASS(Checked, (), (record, checksum), (), ())
};

template <typename Record>
constexpr const char* table_of(const Checked<Record>* /*kind*/) {
  return table_of(static_cast<const Record*>(nullptr));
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

template <NeedsChecksum Record>
std::uint64_t checksum_of(const Record& record) {
  return hash_of_columns(record, [](const auto& field) { return word_of(field); });
}

template <NeedsChecksum Record>
Checked<Record> checked(const Record& record) {
  return {record, checksum_of(record)};
}

template <typename Record>
bool is_damaged(const Checked<Record>& row) {
  return row.checksum != 0 && row.checksum != checksum_of(row.record);
}

}  // namespace rmproxy::store
