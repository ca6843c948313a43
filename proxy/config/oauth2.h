// Settles an endpoint's tables oauth2, for its login at the target, and jwt, for its callers.
#pragma once

#include "proxy/config/table.h"

namespace rmproxy::config {

// Each is for a table that is given, and needs the endpoint's transport.
void settle_oauth2(EndpointDraft& draft, Table& endpoint, Table& oauth2);
void settle_jwt(EndpointDraft& draft, Table& endpoint, Table& jwt);

// These come once the endpoint's security, or the caller, has been read.
void check_oauth2_login(const EndpointDraft& draft, Table& endpoint);
void check_jwt_caller(const security::Gate& gate, const security::Account& account, Table& caller);

}  // namespace rmproxy::config
