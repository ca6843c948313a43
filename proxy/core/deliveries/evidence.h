// What the audit trail needs of a message's content. It takes time that grows with the message, so
// it is taken before the message reaches the core.
#pragma once

#include "proxy/core/runtime/incoming_messages.h"
#include "proxy/core/runtime/settings.h"

namespace rmproxy::core {

// Empty if the trail is off.
Evidence evidence_of(const soap::Message& message, const AuditSettings& settings);

}  // namespace rmproxy::core
