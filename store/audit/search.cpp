#include "store/audit/search.h"

#include <algorithm>
#include <chrono>
#include <tuple>

namespace rmproxy::store::audit {
namespace {

// Adds the entries for which `choose` gives what matched.
template <typename Choose>
void pick(const std::shared_ptr<const AuditBlock>& block, std::vector<Finding>& found,
          const Choose& choose) {
  std::size_t index = 0;
  for_each_entry(block->entries, [&](const Entry& entry) {
    if (const std::optional<std::string_view> matched = choose(entry)) {
      found.push_back({block, index, entry, *matched});
    }
    ++index;
  });
}

Findings find_matches(Archive& archive, const Search& search) {
  const auto choose = [&](const Entry& entry) -> std::optional<std::string_view> {
    if (!search.match) return "";
    const std::string_view matched = search.match(entry);
    return matched.empty() ? std::nullopt : std::optional(matched);
  };
  const auto deadline = std::chrono::steady_clock::now() + search.patience;
  Findings findings{.next = search.before};
  do {
    const Stretch stretch = archive.read(*findings.next, search.sieve);
    findings.damaged += stretch.damaged;
    for (const auto& [position, block] : stretch.blocks) {
      if (findings.found.size() >= search.limit && position != findings.next) return findings;
      pick(block, findings.found, choose);
      findings.next = position;
    }
    findings.next = stretch.next;
  } while (findings.next && findings.found.size() < search.limit &&
           std::chrono::steady_clock::now() < deadline);
  return findings;
}

// Nothing is written of a message before it is accepted, so this reads no further back than that.
void add_rest_of_messages(Archive& archive, const Search& search, std::vector<Finding>& found) {
  Sieve sieve;
  std::set<DeliveryId> unaccepted;
  for (const Finding& each : found) {
    const auto message = each.entry.number<DeliveryId>(Field::message);
    const auto original = each.entry.number<DeliveryId>(Field::original);
    if (message == DeliveryId{}) continue;
    sieve.messages.insert(message);
    if (original != DeliveryId{}) sieve.messages.insert(original);
    unaccepted.insert(original == DeliveryId{} ? message : original);
  }
  const auto choose = [&](const Entry& entry) -> std::optional<std::string_view> {
    const auto message = entry.number<DeliveryId>(Field::message);
    if (!sieve.messages.contains(message) &&
        !sieve.messages.contains(entry.number<DeliveryId>(Field::original))) {
      return std::nullopt;
    }
    if (entry.event() == Event::accepted) unaccepted.erase(message);
    return search.match(entry);
  };
  for (std::optional<Position> next = Position::end; next && !unaccepted.empty();) {
    const Stretch stretch = archive.read(*next, sieve);
    for (const auto& [position, block] : stretch.blocks) pick(block, found, choose);
    next = stretch.next;
  }
}

}  // namespace

Findings search(Archive& archive, const Search& search) {
  Findings findings = find_matches(archive, search);
  std::vector<Finding>& found = findings.found;
  if (search.match) add_rest_of_messages(archive, search, found);
  const auto order = [](const Finding& each) {
    return std::tuple(each.block->begun_at, each.block->id, each.index);
  };
  std::ranges::sort(found, std::greater(), order);
  found.erase(std::ranges::unique(found, {}, order).begin(), found.end());
  return findings;
}

std::size_t for_each_block(Archive& archive, const std::function<void(const AuditBlock&)>& use) {
  std::size_t damaged = 0;
  for (std::optional<Position> next = Position::end; next;) {
    const Stretch stretch = archive.read(*next, Sieve::for_all());
    for (const auto& [position, block] : stretch.blocks) use(*block);
    damaged += stretch.damaged;
    next = stretch.next;
  }
  return damaged;
}

}  // namespace rmproxy::store::audit
