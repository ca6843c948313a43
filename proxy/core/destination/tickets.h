// What the holder of a ticket is told. HTTP and the tracking service are two faces of this.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "proxy/core/deliveries/history.h"

namespace rmproxy::core {

struct TicketStatus {
  enum class Outcome {
    pending,
    delivered,  // With no reply.
    replied,
    not_delivered,
    unknown,
  };

  // Only this caller of this endpoint may be told.
  std::string endpoint;
  std::string caller;

  store::DeliveryId id{};
  store::State state{};
  Outcome outcome = Outcome::pending;
  std::string cause;
  // What the caller would have got on its own connection; unset if pending or delivered.
  std::optional<Outgoing> response;
  store::DeliveryId reply{};
};

inline constexpr std::string_view unknown_ticket =
    "This ticket is unknown, has expired, or is another caller's.";

struct Tickets {
  // `use` gets nothing if the ticket is unknown or has expired.
  void look_up(const std::string& ticket,
               std::function<void(std::optional<TicketStatus>)> use) const;
  bool is_for(const TicketStatus& status, const Peer& peer) const;
  // Its holder is being given the response.
  void note_collected(const TicketStatus& status) const;

  Runtime& runtime;
  Deliveries& deliveries;
  History& history;
};

}  // namespace rmproxy::core
