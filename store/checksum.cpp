#include "store/checksum.h"

#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // The same hashes, on the widest vectors that the processor has.
#endif

#include <algorithm>
#include <bit>
#include <boost/endian/conversion.hpp>

#include "store/checked.h"
#include "store/format2_checksums.h"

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

std::uint64_t checksum_of(const Bytes& head, const Bytes& tail) {
  return hash_of_words(std::array{hash_of(head.view()), hash_of(tail.view())});
}

std::uint64_t checksum_of(const Delivery& delivery) {
  const Progress& progress = delivery.progress;
  return hash_of_columns(delivery, [&](const auto& field) -> std::uint64_t {
    const void* address = &field;
    if (address == &progress.checksum) return 0;
    // A Placement makes this move without reading the record.
    const bool has_moved = address == &progress.queue && progress.queue == QueueId::outcomes;
    return has_moved ? word_of(QueueId::history) : word_of(field);
  });
}

std::uint64_t checksum_of(const Message& message, std::uint64_t of_body) {
  return hash_of_words(std::array{of_body, word_of(message.format), word_of(message.content_type),
                                  word_of(message.action), word_of(message.relates_to),
                                  word_of(message.http_headers), word_of(message.http_status)});
}

bool is_damaged(const Delivery& delivery) {
  const std::uint64_t stored = delivery.progress.checksum;
  return static_cast<std::size_t>(delivery.progress.state) >= state_count ||
         (stored != 0 && stored != checksum_of(delivery) &&
          stored != format2::checksum_of(delivery));
}

bool is_damaged(const Message& message, std::uint64_t checksum) {
  return checksum != checksum_of(message, checksum_of(message.head, message.tail)) &&
         checksum != format2::checksum_of(message);
}

}  // namespace rmproxy::store
