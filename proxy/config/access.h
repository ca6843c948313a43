// Reads who may call an endpoint, and what the endpoint shows to its target.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "policy/terms.h"
#include "proxy/config/fetch.h"
#include "proxy/config/table.h"

namespace rmproxy::config {

// Completes the credentials for the outbound proxy.
void settle_proxy_login(EndpointDraft& draft, Table& endpoint);
// What may be shown at `url` before a WSDL has had its say; nothing if the target is elsewhere, or
// if it would go in the clear unasked.
security::Login early_login(const EndpointDraft& draft, const Url& url);
FetchLogin wsdl_login(const EndpointDraft& draft, const std::string& location);
// Sets the endpoint's `login`, as the table says or else as the target's WSDL has `demanded`.
void settle_login(EndpointDraft& draft, Table& endpoint, const policy::Security& demanded);
// Reads the callers in `node`, which is the endpoint's, and sets its `gate`. Returns their
// settings.
std::vector<core::ShownSetting> settle_gate(EndpointDraft& draft, Table& endpoint, const Node& node,
                                            const std::filesystem::path& folder,
                                            const Options& options, Findings& findings);

// What callers must be told to send, given what the target has `demanded`.
policy::Security security_for_callers(const core::EndpointSettings& endpoint,
                                      policy::Security demanded);

}  // namespace rmproxy::config
