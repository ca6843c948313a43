// The further parameters of a request for an OAuth2 token.
#pragma once

#include <map>

#include "proxy/config/fields.h"

namespace rmproxy::config::field {

Field form_parameters(std::map<std::string, std::string>& values);

}  // namespace rmproxy::config::field
