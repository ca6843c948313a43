// The hashes that checksums and seals are made of. They are part of the format.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <type_traits>

#include "base/time.h"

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

// Format 2 multiplied by this where later ones hash.
inline constexpr std::uint64_t format2_factor = 0x9E3779B97F4A7C15U;

}  // namespace rmproxy::store
