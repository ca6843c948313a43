// Takes in a caller's message for the application, plain or on a sequence.
//
// Promise: it is either stored, with its place in a lane, or refused with nothing changed.
#pragma once

#include "proxy/core/ingress/incoming.h"

namespace rmproxy::core {

void admit(Incoming&& in);

}  // namespace rmproxy::core
