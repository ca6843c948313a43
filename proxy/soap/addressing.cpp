#include "proxy/soap/addressing.h"

#include "proxy/soap/envelope.h"
#include "proxy/soap/escape.h"
#include "proxy/soap/namespaces.h"

namespace rmproxy::soap {

std::string_view anonymous_address(AddressingVersion version) {
  return version == AddressingVersion::v2004_08
             ? "http://schemas.xmlsoap.org/ws/2004/08/addressing/role/anonymous"
             : "http://www.w3.org/2005/08/addressing/anonymous";
}

AddressKind kind_of(std::string_view address) {
  if (address.empty() || address == anonymous_address(AddressingVersion::v2005_08) ||
      address == anonymous_address(AddressingVersion::v2004_08)) {
    return AddressKind::anonymous;
  }
  if (address == none_address) return AddressKind::none;
  return address.starts_with(mailbox_prefix) ? AddressKind::mailbox : AddressKind::url;
}

void write_addressing(std::string& out, Version soap, const AddressingHeaders& headers) {
  const auto open = [&](std::string_view tag, std::string_view attributes) {
    append(out, "<", tag, " xmlns:a=\"", ns::of(headers.version), "\"", attributes, ">");
  };
  const auto write = [&](std::string_view tag, std::string_view value,
                         std::string_view attributes) {
    if (value.empty()) return;
    open(tag, attributes);
    append_escaped(out, value);
    append(out, "</", tag, ">");
  };
  const std::string_view mandatory = headers.must_understand ? mandatory_attributes(soap) : "";
  const bool needs_to = headers.to.empty() && headers.version == AddressingVersion::v2004_08;

  write("a:Action", headers.action, mandatory);
  write("a:MessageID", headers.message_id, "");
  write("a:RelatesTo", headers.relates_to, "");
  const auto write_reference = [&](std::string_view tag, std::string_view address) {
    if (address.empty()) return;
    open(tag, "");
    append_element(out, "a:Address", address);
    append(out, "</", tag, ">");
  };
  write_reference("a:ReplyTo", headers.reply_to);
  write_reference("a:FaultTo", headers.fault_to);
  write("a:To", needs_to ? anonymous_address(headers.version) : headers.to, mandatory);
  out += headers.to_parameters;
}

}  // namespace rmproxy::soap
