#include "store/format2_checksums.h"

#include <bit>

#include "store/checksum.h"
#include "store/columns.h"

namespace rmproxy::store::format2 {
namespace {

constexpr std::uint64_t spreading_factor = 0x9E3779B97F4A7C15U;

template <typename Field>
void mix(std::uint64_t& sum, const Field& field) {
  if (const std::uint64_t value = word_of(field); value != 0) {
    sum = (sum + value) * spreading_factor;
  }
}

}  // namespace

std::uint64_t checksum_of(const Delivery& delivery) {
  const Progress& progress = delivery.progress;
  std::uint64_t sum = 0;
  for_each_column(delivery, [&](const char*, const auto& field) {
    const void* address = &field;
    if (address != &progress.checksum && address != &progress.queue) mix(sum, field);
  });
  mix(sum, progress.queue == QueueId::outcomes ? QueueId::history : progress.queue);
  return sum;
}

std::uint64_t checksum_of(const Message& message) {
  std::uint64_t sum = hash_of(message.head.view()) * 31 + hash_of(message.tail.view());
  const auto mix_all = [&](const auto&... fields) { (mix(sum, fields), ...); };
  mix_all(message.format, message.content_type, message.action, message.relates_to,
          message.http_headers, message.http_status);
  return sum;
}

std::uint32_t seal_of(std::span<const std::uint64_t> numbers) {
  std::uint64_t sum = 0;
  for (const std::uint64_t number : numbers) {
    sum = (std::rotl(sum, 29) + number + 1) * spreading_factor;
  }
  return static_cast<std::uint32_t>(sum >> 32);
}

}  // namespace rmproxy::store::format2
