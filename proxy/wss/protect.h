// Signs and encrypts an envelope as the policy asks, afresh each time.
//
// Threads: any.
#pragma once

#include "base/bytes.h"
#include "proxy/wss/exchange.h"

namespace rmproxy::wss {

struct Unprotectable {
  std::string cause;
  bool is_for_good = false;  // The message itself is to blame, and not our keys.
};

// A Security header that the envelope has for the same receiver is replaced.
Result<Bytes, Unprotectable> protect(Exchange& exchange, const Bytes& envelope,
                                     const policy::Coverage& coverage, Instant now);

}  // namespace rmproxy::wss
