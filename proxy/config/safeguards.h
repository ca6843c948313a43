// Refuses a configuration that would give credentials away without having said so: to a network,
// in the clear, or to whoever can reach the listener.
#pragma once

#include "policy/terms.h"
#include "proxy/config/table.h"

namespace rmproxy::config {

bool may_carry_credentials(const EndpointDraft& draft, const Url& url);

// Of the draft's target, once it is known. `demanded` is what its WSDL asks of those who call it.
void check_cleartext(const EndpointDraft& draft, Table& endpoint, const policy::Security& demanded);

// For a listener beyond loopback. `nodes` are the endpoints' tables.
void check_strangers(const Node& nodes, const core::Settings& settings, Findings& findings);

}  // namespace rmproxy::config
