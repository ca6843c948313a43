#include "proxy/soap/addressing_reader.h"

#include <fmt/core.h>

#include "proxy/soap/escape.h"
#include "proxy/soap/namespaces.h"
#include "proxy/soap/splice.h"

namespace rmproxy::soap {
namespace {

// They are stored, and repeated in every message to that address.
constexpr std::size_t max_parameter_headers_size = 64 << 10;

AddressingVersion addressing_version_of(Element element) {
  return element.ns() == ns::wsa2004 ? AddressingVersion::v2004_08 : AddressingVersion::v2005_08;
}

bool is_parameter_mark(const Name& attribute) {
  return attribute.local == "IsReferenceParameter" && attribute.ns == ns::wsa2005;
}

Result<> append_parameter_headers(std::string& out, Element parameters) {
  if (!parameters.first_child()) return {};
  std::string mark;
  if (parameters.ns() == ns::wsa2005) {
    const std::string prefix = parameters.outline().unused_prefix("wsa");
    append_binding(mark, prefix, ns::wsa2005);
    append_attribute(mark, prefix + ":IsReferenceParameter", "true");
  }
  for (const Element parameter : parameters.children()) {
    // As a header it would speak in the proxy's name.
    if (ns::is_addressing(parameter.ns()) || ns::is_reliability(parameter.ns())) {
      return Error{fmt::format("has the protocol header {} as a reference parameter",
                               excerpt(parameter.name()))};
    }
    Splice splice(out, parameter.outline().source.view(), parameter.outer().begin);
    splice.retag(parameter, inherited_declarations(parameter) + mark, is_parameter_mark);
    splice.copy_to(parameter.outer().end);
    if (out.size() > max_parameter_headers_size) {
      return Error{fmt::format("has more than {} bytes of reference parameters",
                               max_parameter_headers_size)};
    }
  }
  return {};
}

}  // namespace

Result<EndpointReference> read_endpoint_reference(Element reference) {
  const Element address = reference.child_named("Address");
  if (!ns::is_addressing(address.ns())) return Error{"has no WS-Addressing Address"};
  EndpointReference result{.address = std::string(address.text())};
  for (const std::string_view name : {"ReferenceProperties", "ReferenceParameters"}) {
    const Result<> copied =
        append_parameter_headers(result.parameter_headers, reference.child(address.ns(), name));
    if (!copied) return copied.error();
  }
  return result;
}

bool AddressingReader::read(Element block) {
  const std::string_view name = block.name();
  if (!addressing.version) addressing.version = addressing_version_of(block);
  if (name == "Action") {
    if (!is_first(block, seen_.action)) return true;
    action = block.text();
    addressing.version = addressing_version_of(block);
  } else if (name == "To") {
    if (is_first(block, seen_.to)) addressing.to = block.text();
  } else if (name == "MessageID") {
    if (is_first(block, seen_.message_id)) addressing.message_id = block.text();
  } else if (name == "ReplyTo") {
    if (is_first(block, seen_.reply_to)) read_reference(block, addressing.reply_to);
  } else if (name == "FaultTo") {
    if (is_first(block, seen_.fault_to)) read_reference(block, addressing.fault_to);
  } else if (name == "RelatesTo") {
    return read_relationship(block);
  } else {
    if (name == "From") is_first(block, seen_.from);
    return false;
  }
  return true;
}

void AddressingReader::read_reference(Element block, std::optional<EndpointReference>& reference) {
  Result<EndpointReference> result = read_endpoint_reference(block);
  if (result) {
    reference = std::move(*result);
  } else if (!problem) {
    problem = invalid_header(addressing_version_of(block), block.name(),
                             block.child_named("Address") ? "InvalidEPR" : "MissingAddressInEPR",
                             fmt::format("wsa:{} {}.", block.name(), result.error().message));
  }
}

bool AddressingReader::read_relationship(Element block) {
  // The type is a URI in 2005/08 and a qualified name in 2004/08, and senders mix them up.
  const std::string_view type = block.attribute("", "RelationshipType").value_or("");
  const auto names_reply = [&] {
    const QName name = block.resolve(type);
    return name.name == "Reply" && ns::is_addressing(name.ns);
  };
  if (type.empty() || type == "http://www.w3.org/2005/08/addressing/reply" || names_reply()) {
    if (is_first(block, seen_.relates_to)) addressing.relates_to = block.text();
    return true;
  }
  bool seen = !other_relationships_.emplace(type).second;
  is_first(block, seen);
  return false;
}

bool AddressingReader::is_first(Element block, bool& seen) {
  if (seen && !problem) {
    problem =
        invalid_header(addressing_version_of(block), block.name(), "InvalidCardinality",
                       fmt::format("The message has more than one wsa:{} header.", block.name()));
  }
  return !std::exchange(seen, true);
}

}  // namespace rmproxy::soap
