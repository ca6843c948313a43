// The row of any record but a message or a delivery, which have checksums of their own.
#pragma once

#include <algorithm>
#include <boost/endian/conversion.hpp>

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

// A field at zero or empty adds nothing, so a later format may add one.
template <NeedsChecksum Record>
std::uint64_t checksum_of(const Record& record) {
  std::uint64_t sum = 0;
  for_each_column(record, [&]<typename Field>(const char* name, const Field& field) {
    if (field == Field{}) return;
    sum = hash_of(name, sum);
    if constexpr (std::is_same_v<Field, std::string>) {
      sum = hash_of(field, sum);
    } else {
      std::int64_t number = 0;
      if constexpr (std::is_same_v<Field, Instant>) {
        number = field.time_since_epoch().count();
      } else {
        number = static_cast<std::int64_t>(field);
      }
      boost::endian::native_to_little_inplace(number);
      sum = hash_of({reinterpret_cast<const char*>(&number), sizeof number}, sum);
    }
  });
  return sum;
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
