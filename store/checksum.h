// Checksums that show a damaged record before it is acted on. They are part of the format.
#pragma once

#include <cstdint>
#include <string_view>

#include "store/records.h"

namespace rmproxy::store {

std::uint64_t hash_of(std::string_view bytes, std::uint64_t seed = 0);
std::uint64_t checksum_of(const Bytes& head, const Bytes& tail);
// For Progress::checksum. A field at zero or empty adds nothing, so a later format may add one.
std::uint64_t checksum_of(const Delivery& delivery);
// Of all but its id, given that of its head and tail.
std::uint64_t checksum_of(const Message& message, std::uint64_t of_body);

// Whoever mends a row by hand can set its checksum to zero.
inline bool is_damaged(const Delivery& delivery) {
  return (delivery.progress.checksum != 0 && delivery.progress.checksum != checksum_of(delivery)) ||
         static_cast<std::size_t>(delivery.progress.state) >= state_count;
}

}  // namespace rmproxy::store
