// What a target's answer says of the message that it was sent.
#pragma once

#include <string>
#include <string_view>

#include "proxy/core/shell.h"

namespace rmproxy::core {

struct Judgement {
  enum class Kind {
    taken,
    bad_message,    // Sending it again would only fail again.
    service_fault,  // A Receiver fault: the message or the service may be to blame.
    denied,         // The credentials were refused.
    not_taken,      // Worth another try.
    in_doubt,       // It may or may not have been acted on.
  };
  Kind kind = Kind::taken;
  std::string cause;
};

// What a caller is told when the store fails under its request. It comes with a 503, which RM
// clients retry, so a proxy in front of this one knows it by its words.
inline constexpr std::string_view store_failed_reason =
    "outcome unknown: the proxy's store failed; send it again with the same MessageID, "
    "Idempotency-Key or message number";

Judgement judge(const Answer& answer);

}  // namespace rmproxy::core
