// Reads the certificates and keys that a side's message security names.
//
// Failure: what cannot be used is refused in `table`. A certificate that is out of date gets only a
//          warning, so that it does not keep other endpoints from starting.
#pragma once

#include <optional>

#include "proxy/config/table.h"
#include "proxy/wss/certificates.h"

namespace rmproxy::config {

std::optional<wss::Identity> read_identity(const SecurityDraft& side, Table& table);
std::optional<wss::Certificate> read_partner(const SecurityDraft& side, Table& table);
wss::Authorities read_authorities(const SecurityDraft& side, Table& table);

}  // namespace rmproxy::config
