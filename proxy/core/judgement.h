// What a target's answer says of the message that it was sent.
#pragma once

#include <string>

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

Judgement judge(const Answer& answer);

}  // namespace rmproxy::core
