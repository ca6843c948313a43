// Reads the settings of Negotiate and NTLM, toward a target and for callers.
#pragma once

#include "policy/terms.h"
#include "proxy/config/table.h"

namespace rmproxy::config {

// Call before any other login is implied.
void imply_windows_login(EndpointDraft& draft, Table& endpoint, const policy::Security& demanded);
void check_windows_login(EndpointDraft& draft, Table& endpoint, const policy::Security& demanded);
void check_principal(const EndpointDraft& draft, Table& caller, const Options& options);

}  // namespace rmproxy::config
