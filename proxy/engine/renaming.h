// Works out under which name each configured endpoint is stored. It does no I/O.
//
// Promise: an endpoint gets another's stored name only if it has that one's path and target, or
//          asks for it with `stored_as`. Whatever would take a guess is refused.
#pragma once

#include <map>
#include <string>

#include "base/result.h"
#include "proxy/core/runtime/settings.h"

namespace rmproxy::engine {

// What an endpoint was when it was last configured.
struct Registration {
  std::string name;
  std::string path;
  std::string target;  // A digest, since a URL may hold a key.
  bool operator==(const Registration&) const = default;
};
using Register = std::map<std::string, Registration>;  // By stored name.

Registration registration_of(const core::EndpointSettings& endpoint);

// The register once these settings, as the configuration gave them, are in force.
Result<Register> register_endpoints(const Register& before, const core::Settings& settings);
// The settings with each endpoint under its stored name, from a register that has them all.
core::Settings under_stored_names(core::Settings settings, const Register& known);

}  // namespace rmproxy::engine
