// Writes the WSDL that an endpoint's own callers need.
#pragma once

#include <map>
#include <string>

#include "policy/description.h"
#include "policy/policy_writer.h"

namespace rmproxy::policy {

// Documents by the query that fetches them: "wsdl", and one for each import.
using Published = std::map<std::string, std::string>;

// The contract of `port` alone, at our address and with our policy in place of its own.
Published publish(const Description& description, const Port& port, const Publication& publication);

// An endpoint whose messages are not described anywhere.
struct OpenContract {
  std::string target_namespace;
  SoapVersion soap = SoapVersion::v1_1;
  BindingStyle style = BindingStyle::rpc_encoded;
  bool one_way = false;
};

// A contract with one operation, which takes any content.
Published publish(const OpenContract& contract, const Publication& publication);

}  // namespace rmproxy::policy
