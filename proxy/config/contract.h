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
};

// Gives values to the keys of `endpoint` and `policy` that have none, and lists the operations in
// `draft`. Returns the WSDL's contract, if there is one and nothing was refused.
std::optional<Contract> apply_contracts(EndpointDraft& draft, Table& endpoint, Table& policy,
                                        const FetchOptions& fetch);

// Whether it does so for any of its operations.
bool sends_reliably(const core::EndpointSettings& endpoint);

}  // namespace rmproxy::config
