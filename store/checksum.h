// Checksums that show a damaged record before it is acted on. They are part of the format.
#pragma once

#include <cstdint>

#include "store/hash.h"
#include "store/records.h"

namespace rmproxy::store {

std::uint64_t checksum_of(const Bytes& head, const Bytes& tail);
// For Progress::checksum. A field at zero or empty adds nothing, so a later format may add one.
std::uint64_t checksum_of(const Delivery& delivery);
// Of all but its id, given that of its head and tail.
std::uint64_t checksum_of(const Message& message, std::uint64_t of_body);

// Whoever mends a row by hand can set its checksum to zero.
bool is_damaged(const Delivery& delivery);
bool is_damaged(const Message& message, std::uint64_t checksum);

}  // namespace rmproxy::store
