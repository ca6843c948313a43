#include "store/checksum.h"

#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // The same hashes, on the widest vectors that the processor has.
#endif

#include "store/columns.h"

namespace rmproxy::store {
namespace {

template <typename Field>
void mix(std::uint64_t& sum, const Field& field) {
  std::uint64_t value = 0;
  if constexpr (std::is_same_v<Field, std::string>) {
    if (!field.empty()) value = hash_of(field);
  } else if constexpr (std::is_same_v<Field, Instant>) {
    value = static_cast<std::uint64_t>(field.time_since_epoch().count());
  } else {
    value = static_cast<std::uint64_t>(field);
  }
  if (value != 0) sum = (sum + value) * 0x9E3779B97F4A7C15U;
}

}  // namespace

std::uint64_t hash_of(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t checksum_of(const Bytes& head, const Bytes& tail) {
  return hash_of(head.view()) * 31 + hash_of(tail.view());
}

std::uint64_t checksum_of(const Delivery& delivery) {
  const Progress& progress = delivery.progress;
  std::uint64_t sum = 0;
  for_each_column(delivery, [&](const char*, const auto& field) {
    const void* address = &field;
    if (address != &progress.checksum && address != &progress.queue) mix(sum, field);
  });
  // A Placement makes this move without reading the record.
  mix(sum, progress.queue == QueueId::outcomes ? QueueId::history : progress.queue);
  return sum;
}

std::uint64_t checksum_of(const Message& message, std::uint64_t of_body) {
  const auto mix_all = [&](const auto&... fields) { (mix(of_body, fields), ...); };
  mix_all(message.format, message.content_type, message.action, message.relates_to,
          message.http_headers, message.http_status);
  return of_body;
}

}  // namespace rmproxy::store
