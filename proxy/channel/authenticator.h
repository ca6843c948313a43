// Stage: tells who a request is from, by its endpoint's gate, the clock and the tokens seen so far.
//
// Threads: any.
#pragma once

#include "base/http.h"
#include "proxy/channel/replays.h"
#include "proxy/core/runtime/incoming_messages.h"
#include "proxy/core/runtime/settings.h"

namespace rmproxy::channel {

class Authenticator {
 public:
  explicit Authenticator(Replays& replays) : replays_(replays) {}

  // The request and its message, if it has one, lose the credentials that were meant for us.
  Result<core::Peer, soap::Fault> admit(const core::EndpointSettings& endpoint,
                                        http::ReceivedRequest& request, core::Decoded* decoded,
                                        Instant now);

 private:
  Replays& replays_;
};

// A sender whose credentials, if it has any, are not ours to check.
core::Peer unchecked_peer(const http::ReceivedRequest& request);

void log_refusal(const core::EndpointSettings& endpoint, const http::ReceivedRequest& request,
                 const soap::Fault& fault);
// Makes a 401 ask for a password.
void add_challenge(http::Response& response);
// Logs the refusal and words it, in the sender's own versions if its `message` has been read.
http::Response turn_away(const core::EndpointSettings& endpoint,
                         const http::ReceivedRequest& request, const soap::Fault& fault,
                         const soap::Message* message = nullptr);

}  // namespace rmproxy::channel
