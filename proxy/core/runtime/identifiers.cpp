#include "proxy/core/runtime/identifiers.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "proxy/core/runtime/callers.h"
#include "store/going_back.h"

namespace rmproxy::core {
namespace {

constexpr std::int64_t ids_per_reservation = 10'000;
constexpr std::size_t id_digits = 12;
constexpr std::size_t message_secret_digits = 18;
constexpr std::size_t ticket_secret_digits = 32;
constexpr std::string_view urn_prefix = "urn:uuid:";
constexpr std::string_view hex_digits = "0123456789abcdef";

std::string spelt_as_uuid(std::string_view prefix, std::string_view hex) {
  const auto digits = [&](std::size_t first, std::size_t count) {
    return std::string_view(&hex[first], count);
  };
  std::string uuid;
  append(uuid, prefix, digits(0, 8), "-", digits(8, 4), "-4", digits(12, 3), "-8", digits(15, 3),
         "-", digits(18, 12));
  return uuid;
}

std::string as_urn(std::string_view hex) { return spelt_as_uuid(urn_prefix, hex); }

}  // namespace

Identifiers::Identifiers(Shell& shell, Batcher& batcher,
                         const std::map<std::string, std::string>& facts)
    : shell_(shell), batcher_(batcher) {
  continue_from(facts);
  if (!facts.contains(store::id_range_fact)) {
    last_ = reserved_ = std::max(reserved_, store::id_floor(shell_.now()));
  }
  if (const auto secret = facts.find("secret"); secret != facts.end()) {
    secret_ = secret->second;
  } else {
    secret_ = random_hex(64);
    batcher_.write(store::Fact{"secret", secret_});
  }
}

void Identifiers::continue_from(const std::map<std::string, std::string>& facts) {
  if (const auto ids = facts.find("reserved_ids"); ids != facts.end()) {
    last_loaded_ = last_ = reserved_ = parse_integer<std::int64_t>(ids->second).value_or(0);
  }
  if (const auto last = facts.find(store::last_copied_id_fact); last != facts.end()) {
    last_copied_ = std::max(last_copied_, parse_integer<std::int64_t>(last->second).value_or(0));
  }
}

bool Identifiers::mark_loaded_as_copied() {
  if (last_copied_ >= last_loaded_) return false;
  last_copied_ = last_loaded_;
  batcher_.write(store::Fact{store::last_copied_id_fact, std::to_string(last_copied_)});
  return true;
}

void Identifiers::reserve() {
  reserved_ += ids_per_reservation;
  batcher_.write(store::Fact{"reserved_ids", std::to_string(reserved_)});
}

std::string Identifiers::random_hex(std::size_t digits) {
  std::array<char, 32> buffer{};
  const std::span bytes = std::span(buffer).first(digits / 2);
  shell_.fill_random(bytes);
  return to_hex({bytes.data(), bytes.size()});
}

std::string Identifiers::random_urn() { return as_urn(random_hex(30)); }

std::string Identifiers::delivery_secret() {
  return random_hex(message_secret_digits + ticket_secret_digits);
}

std::string Identifiers::pseudonym(std::string_view text) const {
  return digest_of(secret_ + std::string(text));
}

std::string Identifiers::caller_of(const Peer& peer) const {
  if (!peer.name.empty()) return std::string(name_prefix) + peer.name;
  if (peer.authorization.empty()) return peer.address;
  std::string caller;
  append(caller, credentials_prefix, pseudonym(peer.authorization), "@",
         pseudonym(peer.address + ' ' + peer.user));
  return caller;
}

std::string message_id_of(const store::Delivery& delivery) {
  return message_id_of(delivery.progress.id, delivery.origin.secret);
}

std::string_view message_secret_of(const store::Delivery& delivery) {
  return std::string_view(delivery.origin.secret).substr(0, message_secret_digits);
}

std::string message_id_of(store::DeliveryId id, std::string_view message_secret) {
  std::array<char, id_digits + message_secret_digits> hex{};
  auto rest = static_cast<std::uint64_t>(id);
  for (std::size_t i = id_digits; i-- > 0; rest >>= 4) hex[i] = hex_digits[rest & 15];
  message_secret.copy(&hex[id_digits], message_secret_digits);
  return as_urn({hex.data(), hex.size()});
}

std::string ticket_of(const store::Delivery& delivery) {
  std::string ticket;
  append(ticket, to_string(delivery.progress.id), "-",
         std::string_view(delivery.origin.secret).substr(message_secret_digits));
  return ticket;
}

std::optional<store::DeliveryId> id_in_message_id(std::string_view message_id) {
  if (!message_id.starts_with(urn_prefix) || message_id.size() != urn_prefix.size() + 36) {
    return std::nullopt;
  }
  const auto high = parse_integer<std::uint32_t>(message_id.substr(urn_prefix.size(), 8), 16);
  const auto low = parse_integer<std::uint16_t>(message_id.substr(urn_prefix.size() + 9, 4), 16);
  if (!high || !low) return std::nullopt;
  return store::DeliveryId{std::int64_t{*high} << 16 | *low};
}

std::optional<store::DeliveryId> id_in_ticket(std::string_view ticket) {
  const auto id = parse_integer<std::int64_t>(ticket.substr(0, ticket.find('-')));
  if (!id) return std::nullopt;
  return store::DeliveryId{*id};
}

std::string as_uuid(std::string_view hex) { return spelt_as_uuid({}, hex); }

}  // namespace rmproxy::core
