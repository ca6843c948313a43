// Reads a WSDL 1.1 or a WS-Policy file into its ports and their effective policies.
//
// Promise: imports are followed only among local files, or on the host of the first document. A
//          remote document never causes a local file to be read.
// Failure: a missing import or a broken policy is noted, and the rest is still read.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "policy/sources.h"
#include "policy/terms.h"

namespace rmproxy::policy {

struct Operation {
  std::string name;
  QName input;  // The Body's first element.
  std::string soap_action;
  std::string input_action;
  std::string output_action;
  bool one_way = false;
  bool ends_session = false;  // WCF's msc:isTerminating.
  // The alternatives that the operation and its messages add to those of the port.
  std::vector<Terms> request;
  std::vector<Terms> response;
};

// A port, a binding that has none, or a policy that stands alone.
struct Port {
  std::string label;  // "Service/Port", "binding:Name" or "policy".
  QName service;
  std::string name;
  QName binding;
  std::string address;              // For a policy attachment, the one that it applies to.
  std::string principal;            // The Spn or Upn of its Identity, as WCF states it.
  std::optional<SoapVersion> soap;  // Unset unless the binding is SOAP over HTTP.
  std::string other_transport;      // Set if it is SOAP over something else.
  BindingStyle style = BindingStyle::document_literal;
  std::vector<Terms> alternatives;
  std::vector<Operation> operations;  // Those that callers start.
  // Those that the service starts. Here the input is what the service sends, and the output the
  // reply to it.
  std::vector<Operation> callbacks;
  bool uses_session = false;        // WCF's msc:usingSession: the contract demands one.
  std::vector<std::string> errors;  // Why the above may be incomplete.
};

class Documents;

struct Description {
  std::vector<Port> ports;
  std::vector<std::string> missing;  // Each import that was not read, and why.
  std::shared_ptr<const Documents> documents;
};

Result<Description> read_description(const std::string& location, Sources sources);

}  // namespace rmproxy::policy
