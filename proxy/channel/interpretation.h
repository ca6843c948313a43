// Stage: what a message's HTTP headers mean to the core, and all else that the core would need its
// body for.
#pragma once

#include "base/headers.h"
#include "proxy/core/runtime/incoming_messages.h"
#include "proxy/core/runtime/settings.h"

namespace rmproxy::channel {

// All but those that describe the body or this hop, as the lines that the core keeps.
std::string passed_headers(const http::Headers& headers);

// Completes an arrival that has its side, its peer and its message.
void interpret(core::Arrival& arrival, const core::EndpointSettings& endpoint,
               http::Headers headers);

}  // namespace rmproxy::channel
