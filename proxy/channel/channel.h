// What the stages remember from one message to the next.
//
// Threads: any.
#pragma once

#include "proxy/channel/addressees.h"
#include "proxy/channel/authenticator.h"
#include "proxy/channel/trace.h"

namespace rmproxy::channel {

struct Channel {
  Authenticator authenticator;
  Addressees addressees;
  Tracer tracer;
};

}  // namespace rmproxy::channel
