#include "store/checksum.h"

#include "store/columns.h"

namespace rmproxy::store {
namespace {

// Rows of format 2 keep its checksums until they are next written, since a migration would have to
// read every body.
void mix(std::uint64_t& sum, const auto& field) {
  if (const std::uint64_t value = word_of(field); value != 0) sum = (sum + value) * format2_factor;
}

std::uint64_t format2_checksum_of(const Delivery& delivery) {
  const Progress& progress = delivery.progress;
  std::uint64_t sum = 0;
  for_each_column(delivery, [&](const char*, const auto& field) {
    const void* address = &field;
    if (address != &progress.checksum && address != &progress.queue) mix(sum, field);
  });
  mix(sum, progress.queue == QueueId::outcomes ? QueueId::history : progress.queue);
  return sum;
}

std::uint64_t format2_checksum_of(const Message& message) {
  std::uint64_t sum = hash_of(message.head.view()) * 31 + hash_of(message.tail.view());
  const auto mix_all = [&](const auto&... fields) { (mix(sum, fields), ...); };
  mix_all(message.format, message.content_type, message.action, message.relates_to,
          message.http_headers, message.http_status);
  return sum;
}

}  // namespace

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
          stored != format2_checksum_of(delivery));
}

bool is_damaged(const Message& message, std::uint64_t checksum) {
  return checksum != checksum_of(message, checksum_of(message.head, message.tail)) &&
         checksum != format2_checksum_of(message);
}

}  // namespace rmproxy::store
