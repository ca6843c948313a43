// Chooses the one alternative of a port's policy that the proxy will follow.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "policy/coverage.h"
#include "policy/description.h"

namespace rmproxy::policy {

enum class RmUse { off, optional, required };

RmUse rm_use(const std::vector<Terms>& alternatives);
RmUse rm_use(const Port& port, const Operation& operation);
bool requires_rm(const Port& port);  // For all of its operations.

// What the configuration leans to. It decides only among alternatives that can be honoured.
struct Wishes {
  bool reliable = true;
  std::optional<RmVersion> rm_version;
  std::optional<AddressingVersion> addressing;
  bool client_certificate = false;
  std::vector<std::string> ignored;  // Names of assertions to take as honoured.
  bool message_security = false;
  bool replaces_security = false;  // Another policy says how messages are protected.
};

// The terms also hold the credentials and the callbacks that any operation demands. The error
// names the assertions that stand in the way.
Result<Terms> choose(const Port& port, const Wishes& wishes);

// What the chosen `terms` protect in an operation's messages.
ExchangeCoverage coverage_of(const Operation& operation, const Terms& terms, const Wishes& wishes);

// What to tell someone whose port cannot be used: another that can, or what would work.
std::string suggest_binding(const Description& description, const Wishes& wishes);

}  // namespace rmproxy::policy
