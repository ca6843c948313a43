// SOAP faults, read and written in either version.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/dialects.h"

namespace rmproxy::soap {

enum class FaultCode { sender, receiver, must_understand, version_mismatch };

// What one of our faults says of the message, in its detail, so that no program need read its text.
enum class Outcome { unstated, not_delivered, unknown };

struct Fault {
  FaultCode code = FaultCode::sender;
  std::vector<QName> subcodes;  // Outermost first.
  std::string reason;
  std::string detail;         // To write: XML that declares its own namespaces.
  std::string header_blocks;  // To write: such as NotUnderstood or SequenceFault.
  std::string action;         // To write; empty for Addressing's generic one.
  int http_status = 0;        // To write; 0 for the one that SOAP prescribes.
  // To write: header_blocks name the subcodes, so SOAP 1.1's faultcode is just Client or Server.
  bool subcodes_in_header = false;
  Outcome outcome = Outcome::unstated;  // Written as the detail, unless there is another.
};

std::string_view word_for(Outcome outcome);
// `before` and `after` are further elements of the same namespace.
std::string outcome_detail(Outcome outcome, std::string_view before = {},
                           std::string_view after = {});

int http_status(Version version, const Fault& fault);
std::string_view action_of(const Fault& fault, AddressingVersion addressing);

// Whether its sender knows no service by the wsa:To of the message.
bool is_about_destination(const Fault& fault);

// Addressing faults that the proxy raises after reading a message.
Fault header_required(AddressingVersion version, std::string_view header);
Fault invalid_address(AddressingVersion version, std::string_view header, std::string reason);
Fault action_not_supported(AddressingVersion version, std::string_view action, std::string reason);
// `problem` is the second subcode, such as "InvalidCardinality". Addressing 2004/08 has none.
Fault invalid_header(AddressingVersion version, std::string_view header, std::string_view problem,
                     std::string reason);

}  // namespace rmproxy::soap
