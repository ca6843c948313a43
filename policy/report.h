// Each port's policy, for programs and for people.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "policy/description.h"

namespace rmproxy::policy {

// An array with an object for each port. A value is null where the policy is silent.
std::string to_json(const Description& description);

// Pairs of a name and a value, leaving out what the port is silent on.
std::vector<std::pair<std::string, std::string>> summarise(const Port& port);

}  // namespace rmproxy::policy
