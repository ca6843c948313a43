// A message on its way out, and who is to hear what comes of it.
#pragma once

#include <functional>

#include "proxy/core/runtime/outgoing.h"

namespace rmproxy::core {

struct Dispatch {
  Outgoing message;
  Duration timeout{30'000};
  // Called when it really leaves. From a response queue that may be much later; there, false takes
  // it back.
  std::function<bool()> on_departure;
  std::function<void(Answer&&)> on_answer;  // Unset if it is sent once, come what may.
};

}  // namespace rmproxy::core
