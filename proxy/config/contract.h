// What an endpoint takes from its policy file and its WSDL.
#pragma once

#include <optional>

#include "policy/choice.h"
#include "proxy/config/fetch.h"
#include "proxy/config/table.h"

namespace rmproxy::config {

// The port of a description that an endpoint uses, and the alternative that it follows.
struct Contract {
  policy::Description description;
  policy::Port port;
  policy::Terms terms;
  policy::Wishes wishes;  // By which the terms were chosen.
};

struct EndpointContracts {
  std::optional<Contract> wsdl;
  std::optional<Contract> file;
};

// Gives values to the keys of `endpoint` and `policy` that have none, and lists the operations in
// `draft`. Returns nothing of what was refused.
EndpointContracts apply_contracts(EndpointDraft& draft, Table& endpoint, Table& policy,
                                  const FetchOptions& fetch);

// Whether it does so for any of its operations.
bool sends_reliably(const core::EndpointSettings& endpoint);

}  // namespace rmproxy::config
