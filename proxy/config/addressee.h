// Works out the wsa:To of a service that is dialled at another address than its WSDL gives.
#pragma once

#include <string>

#include "proxy/config/schema.h"

namespace rmproxy::config {

// Sets `other_to` in the draft, and perhaps `to`, unless the user has set that. `address` is the
// port's in the draft's WSDL.
void settle_addressee(EndpointDraft& draft, const std::string& address);

}  // namespace rmproxy::config
