// What a target's answer says of the message that it was sent.
//
// Promise: a message counts as taken only on an answer that a SOAP service gives for success, and
//          as not run only on one that says so. Whatever is unclear is doubt.
#pragma once

#include <optional>
#include <string>

#include "proxy/core/runtime/settings.h"
#include "proxy/core/runtime/shell.h"

namespace rmproxy::channel {

struct Judgement {
  enum class Kind {
    taken,
    bad_message,    // Sending it again would only fail again.
    service_fault,  // A Receiver fault, or its like.
    denied,         // The sender was refused.
    not_taken,      // Worth another try.
    in_doubt,       // It may or may not have been acted on.
  };
  // What can tell more than the answer does.
  enum class Check {
    none,
    other_messages,  // Whether this message or the service is to blame.
    probe,           // Whether a gateway gave the answer because the service is down.
  };

  bool is_against_message() const { return kind == Kind::bad_message && check == Check::none; }

  Kind kind = Kind::taken;
  Check check = Check::none;
  std::string cause;
};

Judgement judge(const Answer& answer, Success success = Success::soap);

// What the answer to a request with no SOAP body says of the service.
enum class Presence { up, down, silent };
Presence presence_in(const Answer& answer);

// How long the answer asks us to stay away.
std::optional<Duration> retry_after(const Answer& answer, Instant calendar);

}  // namespace rmproxy::channel
