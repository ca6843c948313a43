// Reads and writes RM content. The dialects differ only in the data that these functions use.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "proxy/rm/wire.h"
#include "proxy/soap/fault.h"
#include "proxy/soap/message.h"

namespace rmproxy::rm {

Result<Content, soap::Fault> read_content(const soap::Message& message);

// Appends the RM header blocks, each declaring the namespaces that it uses.
void write_headers(std::string& out, const Dialect& dialect, const Content& content);

// The envelope and the Action of a message whose Body is not Application.
soap::Payload make_payload(const Dialect& dialect, const Body& body);
std::string action_of(const Dialect& dialect, const Content& content);

// With the subcode, detail, SequenceFault header and Action that the dialect calls for.
soap::Fault make_fault(const Dialect& dialect, const SequenceFault& fault, std::string reason);
soap::Fault invalid_acknowledgement(const Dialect& dialect, const Acknowledgement& ack);
// For a MakeConnection that selects by something that the proxy cannot serve.
soap::Fault unsupported_selection(const QName& selector);

struct RecognisedFault {
  SequenceFault fault;
  std::optional<Version> version;
};

// Goes by the fault's codes, since peers disagree on its Action. `header` is the message's
// SequenceFault block, if it has one.
std::optional<RecognisedFault> recognise_fault(const soap::Message& message, soap::Element header);

soap::Fault missing_selection();

}  // namespace rmproxy::rm
