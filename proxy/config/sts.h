// Reads [endpoint.NAME.sts]: the security token service that issues the target's IssuedToken.
#pragma once

#include "proxy/config/table.h"

namespace rmproxy::config {

// Completes the target's wss::TokenSupply. Our certificate for the target must have been read.
void settle_sts(EndpointDraft& draft, Table& table, const policy::TokenUse& use);

}  // namespace rmproxy::config
