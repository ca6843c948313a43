// A reply is one more message: this stores it and starts it on its way back to the caller.
#pragma once

#include <optional>
#include <string>

#include "proxy/core/deliveries/deliveries.h"
#include "proxy/core/runtime/outgoing.h"

namespace rmproxy::core {

// `request` has just been concluded, with this reply or with none.
void tell_caller(Context& context, Delivery& request, std::optional<store::Message> reply);

bool is_certainly_undelivered(const Delivery& delivery);

// What a plain caller gets: the reply, or else word of what became of the request so far.
http::Response plain_response(const CallerDialect& spoken, const store::Message& reply);
http::Response plain_response(const Context& context, const CallerDialect& spoken, const Delivery& request);

inline constexpr std::string_view tickets_path = "/rmproxy/tickets/";
http::Response ticket_response(const Context& context, const Delivery& delivery);

}  // namespace rmproxy::core
