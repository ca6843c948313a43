// Row ids, and the unguessable names that partners and callers know things by.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/digests.h"
#include "proxy/core/runtime/batcher.h"
#include "proxy/core/runtime/shell.h"
#include "store/records.h"

namespace rmproxy::core {

class Identifiers {
 public:
  Identifiers(Shell& shell, Batcher& batcher, const std::map<std::string, std::string>& facts);

  // Ascending, also across restarts and restores. Positions in lanes come from the same counter.
  template <typename Id = std::int64_t>
  Id next() {
    if (++last_ > reserved_) reserve();
    return Id{last_};
  }

  // Goes on from where these facts say that the counter stands.
  void continue_from(const std::map<std::string, std::string>& facts);

  // All that was loaded is from a copy, whose original may have sent it. False if that is no news.
  bool mark_loaded_as_copied();
  bool was_copied(store::DeliveryId id) const { return id <= store::DeliveryId{last_copied_}; }

  bool has_issued(store::DeliveryId id) const { return id <= store::DeliveryId{last_}; }

  std::string random_urn();
  std::string delivery_secret();
  // The same for the same text in this store, and of no use to anyone outside it.
  std::string pseudonym(std::string_view text) const;
  std::string caller_of(const Peer& peer) const;

 private:
  void reserve();
  std::string random_hex(std::size_t digits);

  Shell& shell_;
  Batcher& batcher_;
  std::int64_t last_ = 0;
  std::int64_t reserved_ = 0;
  std::int64_t last_loaded_ = 0;
  std::int64_t last_copied_ = 0;
  std::string secret_;
};

// A delivery's MessageID and its ticket each hold its id, so finding it needs no index. Each has
// a secret of its own: a target cannot read a ticket, and a caller cannot forge a reply.
std::string message_id_of(const store::Delivery& delivery);
std::string_view message_secret_of(const store::Delivery& delivery);
std::string message_id_of(store::DeliveryId id, std::string_view message_secret);
std::string ticket_of(const store::Delivery& delivery);
std::optional<store::DeliveryId> id_in_message_id(std::string_view message_id);
std::optional<store::DeliveryId> id_in_ticket(std::string_view ticket);

std::string as_uuid(std::string_view hex);  // From 30 digits or more.

template <typename Id>
std::string to_string(Id id) {
  return std::to_string(static_cast<std::int64_t>(id));
}

}  // namespace rmproxy::core
