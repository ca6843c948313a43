// Reads WS-Addressing header blocks and endpoint references.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "base/result.h"
#include "proxy/soap/addressing.h"
#include "proxy/soap/fault.h"
#include "proxy/soap/outline.h"

namespace rmproxy::soap {

// Its children may be of either version. The error completes a sentence about the element.
Result<EndpointReference> read_endpoint_reference(Element reference);

class AddressingReader {
 public:
  // Takes a block of an Addressing namespace. Returns whether it is the proxy's to write anew, as
  // opposed to one that is passed on. Of a repeated block, the first counts.
  bool read(Element block);

  Addressing addressing;
  std::string action;
  std::optional<Fault> problem;  // The first.

 private:
  void read_reference(Element block, std::optional<EndpointReference>& reference);
  bool read_relationship(Element block);
  bool is_first(Element block, bool& seen);

  struct {
    bool action, to, message_id, reply_to, fault_to, from, relates_to;
  } seen_{};
  std::set<std::string> other_relationships_;
};

}  // namespace rmproxy::soap
