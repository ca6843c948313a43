// WS-Addressing headers, in either version.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/dialects.h"

namespace rmproxy::soap {

struct EndpointReference {
  std::string address;
  // Its reference parameters as header blocks, ready to splice into a message sent to it.
  std::string parameter_headers;
  bool operator==(const EndpointReference&) const = default;
};

enum class AddressKind { anonymous, none, mailbox, url };  // A mailbox is WS-MakeConnection's.

AddressKind kind_of(std::string_view address);  // An empty address is anonymous.
inline bool is_anonymous(std::string_view address) {
  return kind_of(address) == AddressKind::anonymous;
}
std::string_view anonymous_address(AddressingVersion version);
inline constexpr std::string_view none_address = "http://www.w3.org/2005/08/addressing/none";
inline constexpr std::string_view mailbox_prefix =
    "http://docs.oasis-open.org/ws-rx/wsmc/200702/anonymous?id=";

// As read. Values are trimmed, and empty if absent.
struct Addressing {
  std::optional<AddressingVersion> version;  // Unset if the message has no Addressing header.
  std::string to;
  std::string message_id;
  std::string relates_to;  // The reply relationship only.
  std::optional<EndpointReference> reply_to;
  std::optional<EndpointReference> fault_to;
};

// To be written. Empty values are left out, except that 2004/08 always gets a To.
struct AddressingHeaders {
  AddressingVersion version = AddressingVersion::v2005_08;
  std::string_view action;
  std::string_view to;
  std::string_view to_parameters;  // EndpointReference::parameter_headers.
  std::string_view message_id;
  std::string_view relates_to;
  std::string_view reply_to;
  std::string_view fault_to;
  bool must_understand = false;  // On Action and To.
};

// Appends header blocks that declare every namespace they use.
void write_addressing(std::string& out, Version soap, const AddressingHeaders& headers);

}  // namespace rmproxy::soap
