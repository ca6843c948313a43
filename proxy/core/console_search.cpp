// The console's lists and searches of messages.
#include "proxy/core/console.h"

#include "proxy/core/parts.h"
#include "store/causes.h"

namespace rmproxy::core {
namespace {

SequenceId sequence_called(const Parts& parts, const std::string& identifier) {
  if (const InboundSequence* sequence = parts.inbound.find(identifier)) return sequence->id();
  for (const auto& [id, sequence] : parts.outbound.all()) {
    if (sequence->record().identifier == identifier) return id;
  }
  return {};
}

// The delivery whose id, MessageID or ticket is the value that `filter` asks for.
std::optional<store::Delivery> named_by(store::Reader& reader, const store::Filter& filter) {
  std::optional<DeliveryId> id = id_in_message_id(filter.value);
  if (!id) id = id_in_ticket(filter.value);
  std::optional<store::Delivery> row = id ? reader.delivery(*id) : std::nullopt;
  if (!row || filter.state.value_or(row->progress.state) != row->progress.state ||
      (!filter.endpoint.empty() && filter.endpoint != row->origin.endpoint) ||
      !store::is_cause(row->progress.cause, filter.cause)) {
    return std::nullopt;
  }
  const bool is_named = filter.value == to_string(*id) || filter.value == message_id_of(*row) ||
                        is_same_secret(filter.value, ticket_of(*row));
  return is_named ? row : std::nullopt;
}

store::Scanned search(store::Reader& reader, const store::Scan& scan) {
  std::optional<store::Delivery> named = named_by(reader, scan.filter);
  if (!named) return reader.inspection().scan(scan);

  // A bare number may be a value in other messages too.
  const DeliveryId id = named->progress.id;
  store::Scanned found;
  if (scan.filter.value == to_string(id)) found = reader.inspection().scan(scan);
  std::erase_if(found.matches, [&](const store::Delivery& row) { return row.progress.id == id; });
  if (scan.after == DeliveryId{}) found.matches.insert(found.matches.begin(), std::move(*named));
  return found;
}

template <typename Query>
void read_candidates(Parts& parts, Query query, std::function<void(Candidates)> use) {
  parts.runtime.batcher.read(std::move(query), [&parts, use = std::move(use)](Candidates read) {
    // Not every attempt is worth a write, so memory may know more.
    for (store::Loaded& row : read.found) {
      if (const DeliveryPtr live = parts.deliveries.in_memory(row.delivery.progress.id)) {
        row.delivery.progress = live->progress;
      }
    }
    use(std::move(read));
  });
}

}  // namespace

void Console::find_messages(store::Scan scan, std::function<void(Candidates)> use) const {
  store::Filter& filter = scan.filter;
  const SequenceId named =
      filter.value.empty() ? SequenceId{} : sequence_called(parts_, filter.value);
  if (named != SequenceId{}) {
    filter.sequence = named;
    filter.value.clear();
  }
  auto query = [scan = std::move(scan), named](store::Reader& reader) {
    store::Scanned scanned = search(reader, scan);
    Candidates candidates{.next = scanned.next, .names_sequence = named != SequenceId{}};
    for (store::Delivery& row : scanned.matches) {
      MessagePtr message = scan.filter.value.empty() ? nullptr : reader.message(row.origin.message);
      candidates.found.push_back({std::move(row), std::move(message)});
    }
    return candidates;
  };
  read_candidates(parts_, std::move(query), std::move(use));
}

void Console::find_messages(std::vector<DeliveryId> ids,
                            std::function<void(Candidates)> use) const {
  auto query = [ids = std::move(ids)](store::Reader& reader) {
    Candidates candidates;
    for (const DeliveryId id : ids) {
      if (auto row = reader.delivery(id)) candidates.found.push_back({std::move(*row)});
    }
    return candidates;
  };
  read_candidates(parts_, std::move(query), std::move(use));
}

}  // namespace rmproxy::core
