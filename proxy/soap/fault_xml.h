// The Fault element of either version of SOAP.
//
// SOAP 1.1 has a single faultcode where 1.2 has a code and subcodes. Whether the sender or the
// receiver is to blame decides whether a message is tried again, so writing keeps that above all.
#pragma once

#include <string>
#include <string_view>

#include "proxy/soap/fault.h"
#include "proxy/soap/outline.h"
#include "proxy/soap/payload.h"

namespace rmproxy::soap {

// The code, subcodes and reason.
Fault read_fault(Element fault, Version version);

Element detail_of(Element fault, Version version);
Element node_of(Element fault, Version version);

// `declarations` go on its start tag. With them, "s" must stand for the envelope's namespace and
// there must be no default namespace.
void append_fault(std::string& out, Version version, const Fault& fault, std::string_view node,
                  std::string_view declarations);

// `node` names us as the intermediary that raised it, and may be empty. The payload already
// holds the fault's header_blocks.
Payload make_payload(Version version, const Fault& fault, std::string_view node);

// An element whose text is a qualified name, for where there is no default namespace.
void append_qname_element(std::string& out, std::string_view tag, const QName& value);

}  // namespace rmproxy::soap
