// A reply is one more message: this stores it and starts it on its way back to the caller.
#pragma once

#include <optional>

#include "proxy/core/destination/waiters.h"

namespace rmproxy::core {

struct Replies {
  // `request` has just been concluded, with this reply or with none.
  void tell_caller(Delivery& request, std::optional<store::Message> message) const;

  Runtime& runtime;
  Deliveries& deliveries;
  Lanes& lanes;
  OutboundSequences& outbound;
  InboundSequences& inbound;
  Waiters& waiters;
};

}  // namespace rmproxy::core
