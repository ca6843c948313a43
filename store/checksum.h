// Checksums that show a damaged record before it is acted on. They are part of the format.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#include "store/records.h"

namespace rmproxy::store {

std::uint64_t hash_of(std::string_view bytes, std::uint64_t seed = 0);
// Of their little-endian bytes.
std::uint64_t hash_of_words(std::span<const std::uint64_t> words);

// What stands for a field in a checksum. Zero if it is zero or empty.
template <typename Field>
std::uint64_t word_of(const Field& field) {
  if constexpr (std::is_same_v<Field, std::string>) {
    return field.empty() ? 0 : hash_of(field);
  } else if constexpr (std::is_same_v<Field, Instant>) {
    return static_cast<std::uint64_t>(field.time_since_epoch().count());
  } else {
    return static_cast<std::uint64_t>(field);
  }
}

std::uint64_t checksum_of(const Bytes& head, const Bytes& tail);
// For Progress::checksum. A field at zero or empty adds nothing, so a later format may add one.
std::uint64_t checksum_of(const Delivery& delivery);
// Of all but its id, given that of its head and tail.
std::uint64_t checksum_of(const Message& message, std::uint64_t of_body);

// Whoever mends a row by hand can set its checksum to zero.
bool is_damaged(const Delivery& delivery);
bool is_damaged(const Message& message, std::uint64_t checksum);

}  // namespace rmproxy::store
