// The faults of WS-ReliableMessaging and WS-MakeConnection: the parts that only the codec needs.
#pragma once

#include <optional>

#include "proxy/rm/wire.h"
#include "proxy/soap/fault.h"
#include "proxy/soap/message.h"

namespace rmproxy::rm {

struct RecognisedFault {
  SequenceFault fault;
  std::optional<Version> version;
};

// Goes by the fault's codes, since peers disagree on its Action. `header` is the message's
// SequenceFault block, if it has one.
std::optional<RecognisedFault> recognise_fault(const soap::Message& message, soap::Element header);

soap::Fault missing_selection();

}  // namespace rmproxy::rm
