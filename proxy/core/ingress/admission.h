// Takes in a caller's message for the application, plain or on a sequence.
//
// Promise: it is either stored, with its place in a lane, or refused with nothing changed.
#pragma once

#include "proxy/core/ingress/incoming.h"

namespace rmproxy::core {

void admit(Incoming&& in);

// `operation` is null if the endpoint's WSDL has none for the message.
bool may_be_request(const Endpoint& endpoint, const Operation* operation);
std::string action_to_store(const Endpoint& endpoint, const Operation* operation,
                            const soap::Message& message);

}  // namespace rmproxy::core
