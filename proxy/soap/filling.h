// Puts a payload into an HTTP message.
#pragma once

#include <string>
#include <string_view>

#include "base/http.h"
#include "proxy/soap/payload.h"

namespace rmproxy::soap {

// The same message as an MTOM package of one part, unless it has parts already.
Payload as_mtom(Payload payload);

// Each splices in `header_blocks` and sets the body and the HTTP headers that describe it.
void fill(http::Request& request, const Payload& payload, std::string header_blocks,
          std::string_view action);
void fill(http::Response& response, const Payload& payload, std::string header_blocks);

}  // namespace rmproxy::soap
