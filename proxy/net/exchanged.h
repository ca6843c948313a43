// What a client's exchange ends with.
#pragma once

#include <memory>

#include "base/http.h"
#include "base/result.h"
#include "proxy/net/budget.h"

namespace rmproxy::net {

using Exchanged = Result<http::ReceivedResponse, http::Failure>;
// An answer's part of the memory budget, or null. Other answers may be waiting for it to go, so
// keep it only for work that waits for no peer.
using Held = std::shared_ptr<Budget::Share>;

}  // namespace rmproxy::net
