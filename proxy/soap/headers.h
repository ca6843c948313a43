// Sorts a message's header blocks into those that the proxy consumes and those that it passes on.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "proxy/soap/addressing.h"
#include "proxy/soap/envelope.h"
#include "proxy/soap/fault.h"
#include "proxy/soap/security.h"

namespace rmproxy::soap {

struct SortedHeaders {
  Addressing addressing;
  std::string action;
  std::optional<Security> security;
  std::optional<Fault> problem;  // Why a request with these headers must be refused.
  std::size_t tail_begin = 0;    // Where in the envelope the payload's head ends.
};

// Appends the envelope to `head`, up to the place for new blocks and less those that are consumed.
SortedHeaders sort_headers(const Envelope& envelope, std::string& head);

// The Addressing headers of an envelope that may be unfinished.
Addressing salvage_addressing(const Envelope& envelope);

}  // namespace rmproxy::soap
