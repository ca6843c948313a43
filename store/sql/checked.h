// The row of any record but a message or a delivery, which have checksums of their own.
#pragma once

#include "store/columns.h"

namespace rmproxy::store {

template <typename Record>
concept NeedsChecksum = boost::mp11::mp_contains<
    boost::mp11::mp_list<Lane, Inbound, InboundProgress, Outbound, OutboundProgress, Poll,
                         Conversation, SecurityRecord, AuditBlock, Fact>,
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
