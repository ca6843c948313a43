// Lets a caller log in by Negotiate. Each request shows a Kerberos ticket of its own, so nothing
// is tied to a connection.
#pragma once

#include <memory>
#include <string>

#include "proxy/net/responder.h"

namespace rmproxy::negotiate {

bool shows_ticket(const http::ReceivedRequest& request);

// Sets the request's `principal` and takes out its token, or else logs why not. Returns the
// responder to go on with, which adds our own proof. Never call it on a loop's thread.
std::shared_ptr<net::Responder> identify(const std::string& keytab, http::ReceivedRequest& request,
                                         std::shared_ptr<net::Responder> responder);

}  // namespace rmproxy::negotiate
