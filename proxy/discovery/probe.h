// Learns how a partner speaks WS-RM from how it answers CreateSequence. No application message is
// sent, and each sequence that is made is ended.
#pragma once

#include <memory>
#include <optional>

#include "base/http.h"
#include "base/result.h"
#include "proxy/core/runtime/settings.h"
#include "proxy/rm/wire.h"
#include "proxy/security/login.h"

namespace rmproxy::discovery {

struct Probed {
  rm::Dialect dialect;
  bool takes_either_soap = false;
  bool takes_offer = false;
};

struct ProbeFailure {
  bool inconclusive = false;  // The partner is down or busy, or wants credentials.
  std::string cause;
};

// Asks the endpoint's target. Tries only `soap`, if it is set.
Result<Probed, ProbeFailure> probe(const core::EndpointSettings& endpoint,
                                   std::shared_ptr<const http::Transport> transport,
                                   const security::Login& login, std::optional<soap::Version> soap);

}  // namespace rmproxy::discovery
