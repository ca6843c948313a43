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

// For security, the outline also holds all of a Body that is encrypted or is WS-Trust's.
// For signatures, it has a tree as well.
enum class Scan { ordinary, for_security, for_signatures };

ScannedEnvelope scan_envelope(Bytes document, const Limits& limits, Scan scan = Scan::ordinary);

}  // namespace rmproxy::soap
