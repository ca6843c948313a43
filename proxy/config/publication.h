// The WSDL that an endpoint serves to its callers.
#pragma once

#include <optional>
#include <string>

#include "policy/publish.h"
#include "proxy/config/contract.h"

namespace rmproxy::config {

// From the target's WSDL if there is one, else generated.
policy::Published publish_endpoint(const core::EndpointSettings& endpoint,
                                   const std::optional<Contract>& wsdl,
                                   const std::string& public_url);

}  // namespace rmproxy::config
