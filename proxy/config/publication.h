// The WSDL that an endpoint serves to its callers.
#pragma once

#include <optional>
#include <string>

#include "policy/publish.h"
#include "proxy/config/contract.h"

namespace rmproxy::config {

// From the target's WSDL if there is one, else generated. If `callers_version` is set, it is the
// only one offered.
policy::Published publish_endpoint(const core::EndpointSettings& endpoint,
                                   const std::optional<Contract>& wsdl,
                                   const std::string& public_url,
                                   std::optional<RmVersion> callers_version);

}  // namespace rmproxy::config
