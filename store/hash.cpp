#include "store/hash.h"

#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // The same hashes, on the widest vectors that the processor has.
#endif

#include <bit>
#include <boost/endian/conversion.hpp>
#include <vector>

namespace rmproxy::store {

std::uint64_t hash_of(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t hash_of_words(std::span<const std::uint64_t> words) {
  if constexpr (std::endian::native == std::endian::little) {
    return XXH3_64bits(words.data(), words.size_bytes());
  } else {
    std::vector<std::uint64_t> swapped(words.begin(), words.end());
    for (std::uint64_t& word : swapped) boost::endian::native_to_little_inplace(word);
    return XXH3_64bits(swapped.data(), words.size_bytes());
  }
}

}  // namespace rmproxy::store
