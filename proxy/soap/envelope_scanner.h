// Checks that a UTF-8 document has the shape of a SOAP envelope, and outlines it.
#pragma once

#include <optional>

#include "base/bytes.h"
#include "proxy/soap/envelope.h"
#include "proxy/soap/fault.h"
#include "proxy/soap/limits.h"

namespace rmproxy::soap {

struct ScannedEnvelope {
  Envelope envelope;  // After a refusal, as much as came before it.
  std::optional<Fault> refusal;
};

ScannedEnvelope scan_envelope(Bytes document, const Limits& limits);

}  // namespace rmproxy::soap
