// What a caller is told of a request that has no reply.
#pragma once

#include "proxy/core/deliveries/deliveries.h"

namespace rmproxy::core {

bool is_certainly_undelivered(const Delivery& delivery);
std::string ticket_url(const Settings& settings, const Delivery& delivery);
soap::Fault fault_about(const Settings& settings, const Delivery& request, std::string_view cause,
                        bool not_delivered);
soap::Fault fault_about(const Settings& settings, const Delivery& request);
// For a plain caller: word of what became of the request so far.
Outgoing notice_about(const Settings& settings, const CallerDialect& spoken,
                      const Delivery& request);

}  // namespace rmproxy::core
