// What the holder of a ticket is told. HTTP and the tracking service are two faces of this.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/http.h"
#include "store/records.h"

namespace rmproxy::core {

struct Context;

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
  std::optional<http::Response> response;
  store::DeliveryId reply{};
  bool wants_inlining = false;  // The response is MTOM, which is yet to be made plain.
};

inline constexpr std::string_view unknown_ticket =
    "This ticket is unknown, has expired, or is another caller's.";

// `use` gets nothing if the ticket is unknown or has expired.
void look_up_ticket(Context& context, const std::string& ticket,
                    std::function<void(std::optional<TicketStatus>)> use);

// Its holder is being given the response.
void note_collected(Context& context, const TicketStatus& status);

}  // namespace rmproxy::core
